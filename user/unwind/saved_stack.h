/* The steps that BPF runs, made to run here: on a copy of a stack, and on a JVM's live memory. */
#pragma once

#include "user/base/clock.h"
#include "user/hotspot/jvm.h"
#include "user/unwind/attachments.h"

#include <string.h>

#define FACTS_TIME (2 * MILLISECOND)

struct walk_memory {
	const struct attachments *attachments;
	const struct record_head *head;
	const struct jvm *jvm;
	uint32_t unloadings; /* at the time of the record */
};

static inline bool walk_read(struct walk_memory *memory, __u64 address, __u64 *word)
{
	const struct attachment *piece = memory->attachments->latest;

	for (; (piece = attachment_find(piece, memory->head, RECORD_STACK_MEMORY));
	     piece = piece->next) {
		uint64_t into = address - piece->address;

		if (into < piece->length && piece->length - into >= sizeof(*word)) {
			memcpy(word, piece->bytes + into, sizeof(*word));
			return true;
		}
	}
	return false;
}

static inline bool jvm_read(struct walk_memory *memory, __u64 address, void *into, __u32 size)
{
	return jvm_memory_read(memory->jvm->memory, address, into, size);
}

#include "bpf/walk/hotspot.h"

static inline bool read_java_facts(const struct jvm *jvm, uint64_t address, bool is_method,
				   struct java_facts *facts)
{
	struct walk_memory memory = { .jvm = jvm };

	return (is_method ? read_method_facts : read_code_facts)(&memory, &jvm->walk, address,
								 facts);
}

/* Nothing counts the code that is flushed or the methods that are redefined, so only time tells. */
static inline bool java_facts_of(struct walk_memory *memory, const struct hotspot *jvm,
				 __u64 address, bool is_method, struct java_facts *facts)
{
	struct remembered_facts *known =
		&memory->jvm->remembered[cache_bucket_index(address, REMEMBERED_FACTS - 1)];
	uint64_t era = memory->head->time / FACTS_TIME << 32 | memory->unloadings;

	if (known->address != address || known->era != era) {
		if (!read_java_facts(memory->jvm, address, is_method, facts))
			return false;
		*known = (struct remembered_facts){ address, era, *facts };
	}
	*facts = known->facts;
	return true;
}
