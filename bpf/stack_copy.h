/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sending a copy of the rest of a stack, so that user space can finish the walk. This is done when
 * a walk meets an address whose unwinding rule is not in the cache.
 *
 * The stack goes in chunks, and one that has not changed is not sent again if the reader of the
 * ring has kept it. A walker is the working memory of one stack walk (see bpf/abi/state.h). */
#pragma once

#include "bpf/arch/registers.h"
#include "bpf/send.h"

#define MAX_STACK_SPAN (16ULL << 20)
#define MAX_COPIED_CHUNKS 256
#define MAX_FRAME_LINKS 64
#define FIBER_COPY_BYTES (64ULL << 10)

/* The hashes of the chunks that the reader keeps of one stack. A thread sets `taken` while it
 * sends, so the hashes change in the same order as the reader's chunks do. */
struct kept_stack {
	__u64 taken;
	__u64 hashes[KEPT_CHUNKS_PER_STACK];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, KEPT_STACKS);
	__type(key, __u32);
	__type(value, struct kept_stack);
} kept_stacks __weak SEC(".maps");

struct stack_copy {
	struct walker *walker;
	struct kept_stack *kept; /* NULL if another thread holds it */
	__u64 start, end;
};

/* Hashes the chunk in the walker's payload. Even and odd words are hashed apart, so that the
 * processor can overlap their multiplications. */
static __always_inline __u64 hash_chunk(const struct walker *walker)
{
	const __u64 *words = (const __u64 *)walker->payload.bytes;
	__u64 even = hash_in(walker->record.generation, walker->record.head.thread);
	__u64 odd = walker->payload.address;

#pragma nounroll
	for (int i = 0; i < (int)(STACK_CHUNK_BYTES / sizeof(*words)); i += 2) {
		even = hash_in(even, words[i]);
		odd = hash_in(odd, words[i + 1]);
	}
	return hash_in(hash_in(0, even), odd);
}

/* Sends the whole chunk in the walker's payload, or only says that the reader has it. */
static __always_inline bool send_chunk_once(struct walker *walker, struct kept_stack *kept)
{
	__u64 place = walker->payload.address / STACK_CHUNK_BYTES % KEPT_CHUNKS_PER_STACK;
	__u64 kept_at =
		walker->record.head.thread % KEPT_STACKS * KEPT_CHUNKS_PER_STACK + place + 1;
	__u64 hash = hash_chunk(walker);

	if (!send_kept_payload(walker, RECORD_STACK_MEMORY, kept_at,
			       kept->hashes[place] == hash ? 0 : STACK_CHUNK_BYTES,
			       PRIORITY_STACK_COPY))
		return false;
	kept->hashes[place] = hash;
	return true;
}

static long copy_stack_chunk(__u32 index, struct stack_copy *copy)
{
	struct walker *walker = copy->walker;
	__u64 chunk = (copy->start & ~(STACK_CHUNK_BYTES - 1)) + index * STACK_CHUNK_BYTES;
	__u64 from = chunk < copy->start ? copy->start : chunk;
	__u64 length = chunk + STACK_CHUNK_BYTES - from;
	struct kept_stack *kept = copy->kept;

	barrier_var(length);
	if (from >= copy->end || length > STACK_CHUNK_BYTES)
		return 1;
	/* A page that a large frame never touched is unreadable, and the ones above it matter. */
	if (bpf_probe_read_user(walker->payload.bytes, length, (void *)from))
		return 0;
	walker->payload.address = from;

	bool is_sent =
		kept && length == STACK_CHUNK_BYTES
			? send_chunk_once(walker, kept)
			: send_payload(walker, RECORD_STACK_MEMORY, length, PRIORITY_STACK_COPY);

	/* The buffer is done with, and a counter in map memory spares the verifier each turn. */
	return !is_sent || ++walker->buffer.length >= MAX_COPIED_CHUNKS;
}

static __always_inline void copy_stack_range(struct walker *walker, __u64 start, __u64 end)
{
	struct kept_stack *kept =
		element_of(&kept_stacks, walker->record.head.thread % KEPT_STACKS);
	struct stack_copy copy = { walker, kept, start, end };

	if (kept && __sync_val_compare_and_swap(&kept->taken, 0, 1))
		copy.kept = kept = NULL;
	bpf_loop(MAX_STACK_SPAN / STACK_CHUNK_BYTES, copy_stack_chunk, &copy, 0);
	if (kept)
		__sync_lock_test_and_set(&kept->taken, 0);
}

/* Sends one saved frame pointer with its return address, unless they have been copied already. Some
 * programs, such as Go's, move between stacks, and only the frame pointers lead from one stack to
 * the next. */
static long copy_frame_link(__u32 index, struct stack_copy *copied)
{
	struct walker *walker = copied->walker;
	__u64 *link = (__u64 *)walker->payload.bytes, fp = walker->buffer.start;

	if (bpf_probe_read_user(link, 2 * sizeof(*link), (void *)fp) || *link == fp)
		return 1;
	walker->buffer.start = *link;
	walker->payload.address = fp;
	return (fp < copied->start || fp >= copied->end) &&
	       !send_payload(walker, RECORD_STACK_MEMORY, 2 * sizeof(*link), PRIORITY_STACK_COPY);
}

static __always_inline void copy_stack(struct walker *walker)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 ids = bpf_get_current_pid_tgid(), sp = walker->record.registers.sp;
	__u64 start = sp - RED_ZONE_BYTES, signal_stack = task->sas_ss_sp;
	/* A C library puts a thread's descriptor just above its stack. */
	__u64 top = (__u32)ids == ids >> 32 ? task->mm->start_stack : thread_pointer(task);
	__u64 end = top - sp <= MAX_STACK_SPAN ? top : sp + FIBER_COPY_BYTES;

	walker->buffer.length = 0;
	if (sp - signal_stack < task->sas_ss_size) {
		copy_stack_range(walker, start, signal_stack + task->sas_ss_size);
		/* Where the signal struck is not known yet, so take the likely part. */
		start = top - 2 * FIBER_COPY_BYTES;
		end = top;
	}
	copy_stack_range(walker, start, end);

	struct stack_copy copied = { walker, NULL, start, end };

	walker->buffer.start = walker->record.registers.fp;
	bpf_loop(MAX_FRAME_LINKS, copy_frame_link, &copied, 0);
}
