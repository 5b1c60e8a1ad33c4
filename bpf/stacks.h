/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Walking the current thread's stack, and sending a record with it.
 *
 * The walk follows rules from a cache that user space fills, and hashes the frames as it goes. What
 * is sent depends on how much user space knows already. A stack whose hash is in the stack-trace
 * map costs only the handle that user space gave it. A new stack sends its frames. One that meets
 * an address with no rule also sends a copy of the rest of the stack, for user space to finish.
 *
 * A walk only reads the target. It works in a struct walker, which it takes from a shared array and
 * has to itself until it returns it.
 *
 * A rule says how to get from a native frame to its caller (see bpf/abi/rules.h). A handle is the
 * number by which user space knows a stack. */
#pragma once

#include "bpf/frames.h"
#include "bpf/stack_copy.h"

#define QUICK_FRAMES 24

static long take_walker_at(__u32 attempt, __u32 *index)
{
	__u32 candidate = (bpf_get_smp_processor_id() + attempt) % settings.walker_count;
	struct walker *walker = element_of(&walkers, candidate);

	if (!walker || walker->taken || __sync_val_compare_and_swap(&walker->taken, 0, 1))
		return 0;
	*index = candidate;
	return 1;
}

/* Takes a free walker. Returns NULL if preempted threads hold them all. */
static __always_inline struct walker *take_walker(void)
{
	struct walker *walker = element_of(&walkers, bpf_get_smp_processor_id());
	__u32 index = -1;

	if (likely(walker && !__sync_val_compare_and_swap(&walker->taken, 0, 1)))
		return walker;
	bpf_loop(settings.walker_count, take_walker_at, &index, 0);
	return element_of(&walkers, index);
}

static __always_inline void return_walker(struct walker *walker)
{
	barrier();
	walker->taken = 0;
}

static __always_inline __u64 cache_find(void *cache, __u32 bucket_mask, __u64 key)
{
	struct cache_bucket *buckets = element_of(cache, 0);

	return buckets ? cache_bucket_find(&buckets[cache_bucket_index(key, bucket_mask)], key) : 0;
}

/* Walks up to QUICK_FRAMES ordinary frames in a plain loop, which saves the indirect call that each
 * iteration of bpf_loop() costs. With the kernel's return mitigations on, that call costs more than
 * the step itself. */
static __always_inline void walk_quickly(struct walker *walker)
{
	const struct cache_bucket *buckets = element_of(&rules, 0);
	struct record_with_stack *record = &walker->record;
	struct walk_memory memory = { walker, .may_refill = false };
	struct walk_registers at = record->registers;
	__u64 depth = record->depth, hash = record->hash, salt = rule_key(record->generation, 0);
	__u64 taken = 0;

	if (!buckets || depth + QUICK_FRAMES > record->max_depth)
		return;
#pragma nounroll
	for (; taken < QUICK_FRAMES; taken++) {
		__u64 pc = at.pc, key = salt ^ pc;
		const struct cache_entry *newest =
			buckets[cache_bucket_index(key, settings.rule_mask)].ways;
		union rule rule = { .word = *(const volatile __u64 *)&newest->value };

		if ((newest->check ^ rule.word) != key || rule.kind > RULE_FROM_FP ||
		    native_step(&memory, &at, rule) != WALK_GOES_ON)
			break;
		*word_at(record, depth + taken) = pc;
		hash = hash_in(hash, pc);
	}
	record->registers = at;
	record->depth = depth + taken;
	record->hash = hash;
}

/* All state is in the walker: the verifier does not follow values in maps, so it checks one turn
 * of the loop instead of each. */
static long walk_frames(__u32 turn, struct walker **context)
{
	struct walker *walker = *context;
	struct record_with_stack *record = &walker->record;
	struct walk_memory memory = { walker, .may_refill = true };

	walk_quickly(walker);

	__u64 pc = record->registers.pc;
	union rule rule = {
		.word = cache_find(&rules, settings.rule_mask, rule_key(record->generation, pc)),
	};

	if (unlikely(!rule.word || rule.kind & RULE_IN_INTERPRETER)) {
		int next = walk_in_runtime(walker, rule.kind);

		if (next != TURN_IS_NATIVE)
			return next != TURN_GOES_ON;
		rule.kind &= ~RULE_IN_INTERPRETER;
	}
	if (unlikely(!add_frame(record, pc)))
		return 1;

	enum walk_end end = native_step(&memory, &record->registers, rule);

	if (end == WALK_GOES_ON)
		return 0;
	record->end = end;
	return 1;
}

/* Starts a walk from REGISTERS. LEAVE is the rule of a probed frame that is not to be listed, or 0.
 * Returns false if the walk cannot get past that frame. */
static __always_inline bool begin_walk(struct walker *walker, const struct pt_regs *registers,
				       union rule leave, bool interrupted)
{
	struct record_with_stack *record = &walker->record;
	struct walk_memory memory = { walker, .may_refill = true };

	record->registers = walk_start(registers);
	record->registers.pc += interrupted;
	record->end = WALK_UNREADABLE;
	fill_buffer(&walker->buffer, record->registers.sp);
	return !leave.word || native_step(&memory, &record->registers, leave) == WALK_GOES_ON;
}

static __always_inline void walk_by_rules(struct walker *walker)
{
	walker->record.end = WALK_TOO_DEEP;
	bpf_loop(2 * MAX_FRAMES, walk_frames, &walker, 0);
}

static long follow_frame_pointer(__u32 turn, struct walker **context)
{
	struct record_with_stack *record = &(*context)->record;
	struct walk_memory memory = { *context, .may_refill = true };

	return !add_frame(record, record->registers.pc + 1) ||
	       native_step(&memory, &record->registers, FRAME_POINTER_RULE) != WALK_GOES_ON;
}

/* Follows frame pointers as the kernel's own walk does. That walk cannot be used here, as it cannot
 * start from the middle of a function. */
static __always_inline void walk_by_frame_pointers(struct walker *walker)
{
	walker->record.end = WALK_FRAME_POINTERS;
	bpf_loop(MAX_KERNEL_FRAMES, follow_frame_pointer, &walker, 0);
}

static __always_inline void walk_by_kernel(struct walker *walker, void *context)
{
	struct record_with_stack *record = &walker->record;
	long id = bpf_get_stackid(context, &kernel_stacks, BPF_F_USER_STACK);

	record->end = WALK_FRAME_POINTERS;
	if (id >= 0) {
		record->kernel_stack = (__s32)id;
		record->hash = hash_in(record->hash, id);
		return;
	}
	/* Another stack has the bucket, so this one travels whole each time. */
	long bytes = bpf_get_stack(context, record->frames, MAX_KERNEL_FRAMES * sizeof(__u64),
				   BPF_F_USER_STACK);

	record->depth = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
	record->hash = 0;
}

/* Whether SP is below ADDRESS, and too near for a signal frame to lie between. It is worked out
 * without a branch, which would double the verifier's work. */
static __always_inline __u64 is_just_below(__u64 address, __u64 sp)
{
	__u64 distance = address - sp;

	return (~distance & (distance - SIGNAL_FRAME_BYTES)) >> 63;
}

/* Walks the current stack, and returns its handle, or STACK_FOLLOWS if it has none yet. The heap
 * and the pages have separate handles, so the KIND of record goes into the hash. */
static __always_inline __u32 walk(struct walker *walker, struct current *current, void *context,
				  const struct pt_regs *registers, union rule leave,
				  enum record_type kind)
{
	struct record_with_stack *record = &walker->record;
	const __u64 *name = (const __u64 *)current->task->comm;

	record->generation = current->process->generation;
	record->thread_name[0] = name[0];
	record->thread_name[1] = name[1];
	record->hash = hash_in(hash_in(rule_key(record->generation, 0), record->thread_name[0]),
			       record->thread_name[1]);
	record->depth = 0;
	record->cursor = 0;
	record->max_depth = MAX_FRAMES;
	walker->slot = current->slot;
	walker->now = 0;
	record->kernel_stack = -1;
	walker->buffer.limit = current->thread->stack_top;
	if (settings.frame_pointers && !leave.word) {
		walk_by_kernel(walker, context);
	} else if (begin_walk(walker, registers, leave, kind == RECORD_TIME)) {
		if (settings.frame_pointers)
			walk_by_frame_pointers(walker);
		else
			walk_by_rules(walker);
		current->thread->stack_top = record->registers.sp;
	}
	record->seems_nested =
		is_just_below(current->thread->outermost_call.address, registers->sp);
	if (unlikely(record->end == WALK_NO_RULE || !record->hash))
		return STACK_FOLLOWS;
	record->hash = hash_in(record->hash, record->seems_nested << 16 | record->end << 8 | kind);
	return cache_find(&stack_traces, settings.stack_mask, record->hash) ?: STACK_FOLLOWS;
}

/* Sends the record in the walker, followed by the stack that walk() left there. */
static __always_inline bool send_with_stack(struct walker *walker, enum priority priority,
					    bool urgent)
{
	__u64 depth = walker->record.depth;

	urgent |= walker->now != 0; /* a runtime's frames must be named while their code is there */
	if (walker->record.end == WALK_NO_RULE) {
		copy_stack(walker);
		urgent = true;
	}
	barrier_var(depth);
	if (depth > MAX_STACK_WORDS)
		return false;
	return send(&walker->record,
		    offsetof(struct record_with_stack, frames) + depth * sizeof(__u64), priority,
		    urgent);
}
