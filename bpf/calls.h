/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The calls to allocators that a thread is in.
 *
 * Only the outermost of nested calls counts. A call is known by its stack pointer, as an exception
 * or a longjmp can leave it with no return.
 *
 * A function that may throw also runs the program's new_handler. So the calls under it all count,
 * and it is itself left out if it only passes the last one's block on.
 *
 * Likewise the calls that a hook of glibc's makes count, and the one that ran the hook is left out.
 * To count that one instead would lose the calls after a longjmp, which look the same. */
#pragma once

#include "bpf/stacks.h"

/* 0 if it cannot be read. */
static __always_inline __u64 user_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* Judged from a later call, whose stack pointer is SP. */
static __always_inline bool is_in_progress(const struct allocator_call *call, __u64 sp)
{
	if (call->kind == SITE_ENTRY)
		return call->sp >= sp && user_word(call->sp) == trampoline();
	/* A later call in the same place takes over, whether it is a tail call or a new one. */
	return call->sp > sp &&
	       (call->kind != SITE_THROWING || (__u16)user_word(call->sp) == call->return_address);
}

static __always_inline bool comes_from_allocator(const struct allocator_call *outer, __u64 sp)
{
	__u64 return_address = user_word(sp);

	/* One that is diverted already is a tail call. */
	return is_near_entry(return_address, outer->pc) || return_address == trampoline();
}

/* Whether the allocator is calling itself. Forgets the calls that have been left. */
static __always_inline bool is_inner_call(struct traced_thread *thread, __u64 sp)
{
	if (likely(!thread->call_count))
		return false;
	for (int i = MAX_CALLS - 1; i >= 0; i--) {
		struct allocator_call *outer = &thread->calls[i];

		if (i >= thread->call_count)
			continue;
		if (!is_in_progress(outer, sp)) {
			thread->call_count = i;
			continue;
		}
		if (outer->kind != SITE_ENTRY || outer->sp - sp >= SIGNAL_FRAME_BYTES)
			return false;

		bool is_inner = outer->sp == sp || comes_from_allocator(outer, sp);

		/* Had the outer call not been drawn, this one would have its chance unseen. */
		if (outer->has_hooks && (!is_inner || outer->is_drawn)) {
			outer->is_hooked = true;
			return false;
		}
		return is_inner;
	}
	return false;
}

static __always_inline bool is_in_allocator(const struct traced_thread *thread, __u64 sp)
{
	return thread->call_count && is_in_progress(&thread->calls[0], sp);
}

/* NULL for an inner call. */
static __always_inline struct allocator_call *begin_call(struct current *current, __u64 sp)
{
	struct traced_thread *thread = current->thread;

	if (is_inner_call(thread, sp))
		return NULL;

	__u64 count = thread->call_count;

	barrier_var(count); /* so that what is compared is what indexes */

	/* Calls that were left by longjmp cannot all be told from those in progress. */
	if (unlikely(count >= MAX_CALLS)) {
		count_dropped(current, DROPPED_HEAP);
		count = 0;
	}
	thread->call_count = count + 1;
	thread->calls[count].sp = sp;
	return &thread->calls[count];
}

/* NULL for an inner call, or one that began before tracing did. */
static __always_inline const struct allocator_call *end_call(struct traced_thread *thread, __u64 sp)
{
	if (!thread->call_count)
		return NULL;
	for (int i = MAX_CALLS - 1; i >= 0; i--) {
		if (i < thread->call_count && thread->calls[i].sp == sp) {
			thread->call_count = i;
			return &thread->calls[i];
		}
	}
	return NULL;
}
