/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The heap view: uprobes in the allocators.
 *
 * Every call that finishes is reported, also one that an allocator makes itself. User space knows
 * those by their stacks, and gives them the handle STACK_NESTED. A tail call leaves no frame, but
 * it has the same place on the stack as its caller, so here the two are one call. */
#include "bpf/blocks.h"
#include "bpf/calls.h"
#include "bpf/sampling.h"

#define MAX_STRING_BYTES (64 << 20)

struct string_scan {
	__u64 start;
	struct walker *walker; /* whose buffer keeps the length */
};

static long scan_string(__u32 turn, struct string_scan *scan)
{
	struct stack_buffer *buffer = &scan->walker->buffer;
	long read = bpf_probe_read_user_str(buffer->words, STACK_BUFFER_BYTES,
					    (void *)(scan->start + buffer->length));

	buffer->length += read > 0 ? read - 1 : 0;
	return read != STACK_BUFFER_BYTES;
}

static __always_inline __u64 string_size(struct current *current, __u64 start)
{
	struct string_scan scan = { start, take_walker() };

	if (!scan.walker) {
		count_dropped(current, DROPPED_ALLOCATION);
		return 1;
	}
	scan.walker->buffer.length = 0;
	bpf_loop(MAX_STRING_BYTES / STACK_BUFFER_BYTES, scan_string, &scan, 0);

	__u64 size = scan.walker->buffer.length + 1;

	return_walker(scan.walker);
	return size;
}

/* Drawn at random: a fixed stride could fall into step with the program. */
static __always_inline bool is_wanted(const struct current *current, __u64 size)
{
	if (!is_of_wanted_size(size))
		return false;
	if (is_sampled(current))
		return is_drawn(size, current->process->sample_bytes);
	return settings.sample_rate == 1 || bpf_get_prandom_u32() % settings.sample_rate == 0;
}

static __always_inline void release(struct current *current, __u64 block)
{
	if (block && forget_sample(current, block))
		send_release(current, RECORD_RELEASE, block);
}

/* Reports what a call has done to the block that it was given, and returns the block that it has
 * yielded, or 0. RESULT is what it returns. */
static __always_inline __u64 apply_result(struct current *current, struct open_call *call,
					  __u64 result)
{
	if (reallocates(call->role) && call->pointer) {
		bool has_failed = !result && call->size && call->role != ENTRY_REPLACE;

		if (!has_failed)
			forget_pending_sample(current, call->pointer);
		send_release(current,
			     has_failed ? RECORD_RELEASE_CANCELLED : RECORD_RELEASE_FINISHED,
			     call->pointer);
	} else if (call->role == ENTRY_ALLOCATE_INTO) {
		__u64 block = (int)result ? 0 : user_word(call->pointer);

		if (!(int)result && !block && call->size)
			count_dropped(current, DROPPED_ALLOCATION);
		return block;
	} else if (call->role == ENTRY_RESIZE) {
		if (result < call->size)
			return 0;
		release(current, call->pointer);
		return call->pointer;
	} else if (call->role == ENTRY_DUPLICATE && result) {
		call->size = string_size(current, result);
	}
	return result;
}

/* LATER has come by a tail call from EARLIER, or is the same call further on. The size that the
 * program asked for is the smaller, as a wrapper can only add to it. */
static __always_inline void join_calls(const struct traced_thread *thread, __u64 sp,
				       const struct open_call *earlier, struct open_call *later)
{
	if (later->role != ENTRY_ALLOCATE)
		return;
	if (reallocates(earlier->role)) {
		later->role = earlier->role;
		later->pointer = earlier->pointer;
	}
	if (thread->tail_call.address == sp && earlier->size < later->size)
		later->size = earlier->size;
}

/* If this overflows, the call fails. */
static __always_inline __u64 size_at(const struct pt_regs *registers, union site_shape shape)
{
	__u64 size = register_value(registers, shape.size);

	if (!shape.count)
		return size;

	__u64 count = register_value(registers, shape.count);

	/* A product that has overflowed to 0 must not pass for a request to release. */
	return size * count ?: (count ? size : 0);
}

/* A call that begins higher on the stack than an open tail call shows that the tail call has
 * returned unseen. */
static __always_inline void check_tail_call(struct current *current, __u64 sp)
{
	struct stack_slot *tail_call = &current->thread->tail_call;

	if (unlikely(tail_call->address && sp > tail_call->address)) {
		count_dropped(current, DROPPED_HEAP);
		tail_call->address = 0;
	}
}

static __always_inline void begin_call(struct current *current, __u64 sp, struct open_call call)
{
	struct traced_thread *thread = current->thread;
	const struct stack_slot slot = stack_slot_at(sp);
	struct open_call earlier;

	if (!reallocates(call.role) && call.role != ENTRY_RESIZE &&
	    call.role != ENTRY_ALLOCATE_INTO)
		call.pointer = 0;
	if (reallocates(call.role) && call.pointer) {
		if (mark_sample_pending(current, call.pointer) ||
		    is_large_realloc(call.size, current->process->sample_bytes))
			send_release(current, RECORD_RELEASE_PENDING, call.pointer);
		else
			call.pointer = 0;
	}
	check_tail_call(current, sp);
	if (take_call(current, slot, &earlier))
		join_calls(thread, sp, &earlier, &call);
	put_call(current, slot, call);
	if (!is_in_allocator(thread, sp))
		thread->outermost_call = slot;
}

/* An entry jumps to code in another file, or through a pointer. That code may get its block from
 * an allocator that is probed, or have had its own exits probed. If neither is so, no result
 * comes, and the block is missed. That shows when the call has left the stack, or when the next
 * tail call is made from the same place. */
static __always_inline void begin_tail_call(struct current *current, __u64 sp, __u64 site)
{
	struct traced_thread *thread = current->thread;

	if (thread->tail_call.address &&
	    (thread->tail_call_site == site || !is_intact(&thread->tail_call)))
		count_dropped(current, DROPPED_HEAP);
	thread->tail_call = stack_slot_at(sp);
	thread->tail_call_site = site;
}

/* A call at SP has a result. If that call is under the open tail call, as when a hook calls
 * malloc again, its result counts for the tail call. */
static __always_inline void finish_tail_call(struct current *current, __u64 sp)
{
	struct stack_slot *tail_call = &current->thread->tail_call;
	struct open_call replaced;

	if (!is_intact(tail_call))
		count_dropped(current, DROPPED_HEAP);
	else if (sp < tail_call->address)
		take_call(current, *tail_call, &replaced);
	tail_call->address = 0;
}

SEC("uprobe")
int heap_enter(struct pt_regs *registers)
{
	struct current current;

	if (!is_traced(&current, registers))
		return 0;

	union site_shape shape = { .cookie = bpf_get_attach_cookie(registers) };
	__u64 pointer = register_value(registers, shape.pointer);

	count_trap(&current, shape);
	if (unlikely(shape.kind == SITE_UNTRACED)) {
		count_dropped(&current, DROPPED_UNTRACED);
	} else if (unlikely(shape.kind == SITE_TAIL_CALL)) {
		if (condition_holds(registers, shape.condition))
			begin_tail_call(&current, entry_sp_at_site(registers, shape),
					program_counter(registers));
	} else if (shape.role == ENTRY_RELEASE) {
		/* Nested releases need no telling apart: the second of two finds no block. */
		release(&current, pointer);
	} else {
		begin_call(&current, entry_sp_at_site(registers, shape),
			   (struct open_call){ .size = size_at(registers, shape),
					       .pointer = pointer,
					       .role = shape.role });
	}
	return 0;
}

/* Finds the call that a result site is in, and returns whether there is one. CALL has what the site
 * itself tells. */
static __always_inline bool end_call(struct current *current, __u64 sp, bool has_size,
				     struct open_call *call)
{
	struct traced_thread *thread = current->thread;
	struct open_call begun;
	bool has_begun = take_call(current, stack_slot_at(sp), &begun);

	if (has_begun && has_size)
		join_calls(thread, sp, &begun, call);
	else if (has_begun)
		*call = begun;
	else if (!has_size && was_evicted(call_key(current, sp)))
		count_dropped(current, DROPPED_HEAP);
	/* Code that entries share with other functions, or a call from before tracing began. */
	if (!has_begun && !has_size)
		return false;
	if (!has_begun)
		check_tail_call(current, sp);
	if (unlikely(thread->tail_call.address))
		finish_tail_call(current, sp);
	if (!is_in_allocator(thread, sp))
		thread->outermost_call.address = 0;
	return true;
}

SEC("uprobe")
int heap_result(struct pt_regs *registers)
{
	struct current current;

	if (!is_traced(&current, registers))
		return 0;

	union site_shape shape = { .cookie = bpf_get_attach_cookie(registers) };

	count_trap(&current, shape);
	if (!condition_holds(registers, shape.condition))
		return 0;

	const struct traced_thread *thread = current.thread;
	struct open_call call = { .size = register_value(registers, shape.size) };
	__u64 sp = entry_sp_at_site(registers, shape);
	__u64 block = register_value(registers, shape.pointer);

	/* The usual call has this site for its only one, and needs no table. */
	if (unlikely(!shape.size || thread->outermost_call.address | thread->tail_call.address)) {
		if (!end_call(&current, sp, shape.size, &call))
			return 0;
		block = apply_result(&current, &call, block);
	}
	if (!block || !is_wanted(&current, call.size))
		return 0;

	union rule leave = {
		.cfa_offset = shape.cfa_offset,
		.fp_offset = shape.fp_offset,
		.kind = RULE_FROM_SP + shape.cfa_from_fp,
	};
	struct allocation_record record = {
		.head = quick_head(&current, RECORD_ALLOCATE),
		.address = block,
		.size = call.size,
		.weight = settings.sample_rate,
		.stack = STACK_NONE,
	};

	send_allocation(&current, registers, leave, &record);
	if (record.stack != STACK_NESTED)
		remember_sample(&current, block);
	return 0;
}
