/* The payloads of records: pieces of a stack's memory, and the paths of mapped files.
 *
 * These do not fit in the record, so BPF sends them ahead, in records of their own. They are held
 * here until the record that they belong to has been handled, which is the next with the same
 * thread and time. The last chunks of a few stacks are kept for longer, so that BPF need send again
 * only those that have changed. All of it is within a budget. To start a struct payloads, set its
 * budget and leave the rest zero. */
#pragma once

#include "bpf/abi/records.h"
#include "user/base/budget.h"

struct payload {
	struct payload *next;
	struct record_head head;
	uint64_t address;
	size_t length;
	uint8_t bytes[];
};

/* A chunk of a stack that BPF may repeat without sending it again. */
struct kept_chunk {
	uint32_t thread;
	uint64_t address;
	uint8_t bytes[STACK_CHUNK_BYTES];
};

struct payloads {
	struct payload *latest;
	struct kept_chunk *kept[KEPT_STACKS * KEPT_CHUNKS_PER_STACK];
	struct budget budget;
};

/* If the budget is full the payload is dropped, and its stack will be marked as cut. */
void payloads_add(struct payloads *payloads, const struct payload_record *record, size_t length);

/* Searches the list from FROM on for the latest payload of TYPE that belongs to the record that
 * HEAD begins. Returns NULL if there is none. */
const struct payload *payload_find(const struct payload *from, const struct record_head *head,
				   enum record_type type);

/* Drops the payloads of HEAD's thread, and any payload whose own record must have been lost. */
void payloads_finish(struct payloads *payloads, const struct record_head *head);
void payloads_clear(struct payloads *payloads);

/* The path that came with a record, to be freed; or NULL. */
char *payloads_path(const struct payloads *payloads, const struct record_head *head);
