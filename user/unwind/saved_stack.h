/* The steps that BPF runs, made to run here: on a copy of a stack, and on a JVM's live memory. */
#pragma once

#include "user/hotspot/jvm.h"
#include "user/unwind/attachments.h"

#include <string.h>

struct walk_memory {
	const struct attachments *attachments;
	const struct record_head *head;
	const struct jvm *jvm;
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

static inline bool java_facts_of(struct walk_memory *memory, const struct hotspot *jvm,
				 __u64 address, bool is_method, struct java_facts *facts)
{
	return (is_method ? read_method_facts : read_code_facts)(memory, jvm, address, facts);
}
