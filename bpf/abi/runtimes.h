/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What stack walks know of any language runtime, in BPF and in user space.
 *
 * A runtime's frames come into a walk in one of two ways. If it generates code, as a JIT compiler
 * does, an address in that code has no rule, and the runtime's step moves the walk to the caller.
 * If it is an interpreter, the rule of its loop says so, and its step lists the interpreted frames
 * that belong to that native frame. bpf/runtimes/steps.h says what a step must do.
 *
 * A rule says how to get from a native frame to its caller (see bpf/abi/rules.h). A step is the
 * function that takes a walk past one frame. */
#pragma once

#include "bpf/abi/cache.h"
#include "bpf/abi/stacks.h"

/* The first member of the description of one running runtime. Only that runtime's step knows the
 * members that follow. All three fields are 0 until user space has published the description, and
 * again after exec. */
struct runtime_layout {
	/* The bounds of the code that the runtime generates, or of its interpreter's loop. */
	__u64 code_start, code_end;
	/* The address of the runtime's epoch, or 0 if it has none. The epoch is a 32-bit count that
	 * increases before the memory which describes a function is reused. So it tells whether
	 * that memory is still as it was when a record was made. */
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

/* What a step has read from the target about one address. Reading is slow and the same frames
 * appear in many stacks, so the result is reused for a short time. */
struct cached_facts {
	__u64 key, time;
	__u64 is_filled;
	__u64 facts[3];
};

/* Returns the entry for KEY, after emptying it if it held another key or is older than LIFETIME,
 * which is in the same unit as NOW. COUNT is the number of entries, a power of two. */
static inline __attribute__((always_inline)) struct cached_facts *
cached_facts_find(struct cached_facts *cache, __u32 count, __u64 key, __u64 now, __u64 lifetime)
{
	struct cached_facts *entry = &cache[cache_bucket_index(key, count - 1)];

	if (entry->key != key || now - entry->time > lifetime)
		*entry = (struct cached_facts){ .key = key, .time = now };
	return entry;
}
