/* Stack memory and paths, held from their own records until the record that they belong to. */
#pragma once

#include "bpf/abi/records.h"
#include "user/base/budget.h"

struct attachment {
	struct attachment *next;
	struct record_head head;
	uint64_t address;
	size_t length;
	uint8_t bytes[];
};

/* A page of a stack that BPF may repeat without sending it again. */
struct kept_page {
	uint32_t thread;
	uint64_t address;
	uint8_t bytes[PAGE_BYTES];
};

struct attachments {
	struct attachment *latest;
	struct kept_page *kept[KEPT_STACKS * KEPT_PAGES_PER_STACK];
	struct budget budget;
};

/* In a full budget this one is dropped, which cuts a stack. */
void attachments_add(struct attachments *attachments, const struct attachment_record *record,
		     size_t length);

/* The latest of TYPE, from FROM on, that belongs to the record that HEAD begins; or NULL. */
const struct attachment *attachment_find(const struct attachment *from,
					 const struct record_head *head, enum record_type type);

/* Drops those of HEAD's thread, and any whose own record must have been lost. */
void attachments_finish(struct attachments *attachments, const struct record_head *head);
void attachments_clear(struct attachments *attachments);

/* The path that came with a record, to be freed; or NULL. */
char *attachments_path(const struct attachments *attachments, const struct record_head *head);
