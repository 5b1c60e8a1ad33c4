/* The copy of a stack that came with a record, as memory for the native step of a walk to read.
 * That step is the one that BPF runs on the live stack. An address outside the copy is unreadable.
 */
#pragma once

#include "bpf/abi/runtimes.h"
#include "user/unwind/payloads.h"

#include <string.h>

struct walk_memory {
	const struct payloads *payloads;
	const struct record_with_stack *record;
	struct cached_facts *facts; /* for the steps of runtimes */
};

static inline bool walk_read(struct walk_memory *memory, __u64 address, __u64 *word)
{
	const struct payload *piece = memory->payloads->latest;

	for (; (piece = payload_find(piece, &memory->record->head, RECORD_STACK_MEMORY));
	     piece = piece->next) {
		uint64_t into = address - piece->address;

		if (into < piece->length && piece->length - into >= sizeof(*word)) {
			memcpy(word, piece->bytes + into, sizeof(*word));
			return true;
		}
	}
	return false;
}

#include "bpf/walk/native.h"
