/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What stack walks know of any language runtime, in BPF and in user space.
 *
 * A runtime's frames come into a walk in one of two ways. If it generates code, as a JIT compiler
 * does, an address in that code has no rule, and the runtime's step moves the walk to the caller.
 * If it is an interpreter, the rule of its loop says so, and its step lists the interpreted frames
 * that belong to that native frame. bpf/runtimes/steps.h says what a step must do. */
#pragma once

#include "bpf/abi/cache.h"
#include "bpf/abi/stacks.h"

/* How the description of one running runtime begins. Its step knows what follows. All three are 0
 * until user space has published the description, and after exec. */
struct runtime_layout {
	__u64 code_start, code_end; /* of the code that it generates, or its interpreter's loop */
	/* The address of its epoch, or 0. That is a 32-bit count that moves on before the memory
	 * which describes a function is reused, so it tells whether the memory can still be read as
	 * it was at the time of a record. */
	__u64 epoch_at;
};

/* BPF's copy of a description. There is one for each runtime in each process. */
union published_layout {
	struct runtime_layout layout;
	__u8 bytes[256];
};

static inline _Bool is_runtime_code(const struct runtime_layout *layout, __u64 pc)
{
	return pc + 1 >= layout->code_start && pc + 1 < layout->code_end;
}

/* In a walk, a runtime's frame is two words. The first has the tag FRAME_RUNTIME, then the
 * runtime's id. The rest of it and the second word are for the runtime to fill, with what it needs
 * to name the frame and to tell whether the memory has been reused since. */
#define RUNTIME_ID_SHIFT 57

static inline __u64 runtime_word(__u64 id, __u64 rest)
{
	return (__u64)FRAME_RUNTIME << FRAME_TAG_SHIFT | id << RUNTIME_ID_SHIFT | rest;
}

static inline __u32 runtime_of_word(__u64 word)
{
	return word >> RUNTIME_ID_SHIFT & ((1 << (FRAME_TAG_SHIFT - RUNTIME_ID_SHIFT)) - 1);
}

/* What a step has read from the target about one address. Reads are dear and the same frames are on
 * stack after stack, so it is reused for a short time. */
struct cached_facts {
	__u64 key, time;
	__u64 is_filled;
	__u64 facts[3];
};

/* The entry for KEY, which is emptied if it was another's or is older than LIFETIME. COUNT is a
 * power of two. */
static inline __attribute__((always_inline)) struct cached_facts *
cached_facts_find(struct cached_facts *cache, __u32 count, __u64 key, __u64 now, __u64 lifetime)
{
	struct cached_facts *entry = &cache[cache_bucket_index(key, count - 1)];

	if (entry->key != key || now - entry->time > lifetime)
		*entry = (struct cached_facts){ .key = key, .time = now };
	return entry;
}
