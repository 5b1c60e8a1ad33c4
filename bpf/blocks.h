/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the uprobe programs have in common: finding out whether the current thread is traced,
 * counting what the probe cost, and sending the allocation or release of a block.
 *
 * An event that cannot be sent is always counted as dropped.
 *
 * A walker is the working memory of one stack walk (see bpf/abi/state.h). */
#pragma once

#include "bpf/stacks.h"

#define TRAPS_PER_FLUSH 64

/* A stack walk that took longer than this was preempted, so only this much of it is counted. */
#define LONGEST_WALK_NANOSECONDS 250000

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} no_programs __weak SEC(".maps");

/* From Linux 6.13 a program may be given a per-CPU stack, which a preempted uprobe program would
 * share with the next. One that holds a tail call keeps the thread's. The call is never made. */
static __always_inline void keep_own_stack(struct pt_regs *registers)
{
	if (unlikely(!program_counter(registers)))
		bpf_tail_call(registers, &no_programs, 0);
}

/* Fills in CURRENT, and returns whether this probe is to report the current thread's heap
 * events. */
static __always_inline bool is_traced(struct current *current, struct pt_regs *registers)
{
	keep_own_stack(registers);
	if (!current_thread(current, DROPPED_HEAP))
		return false;
	if (settings.timed) {
		current->thread->last_probe.time = bpf_ktime_get_ns();
		note_registers(registers, current->thread->last_probe.registers);
	}
	return current->process->tracing & TRACING_HEAP &&
	       current->process->backend == settings.backend;
}

/* Whether ADDRESS is in the page that the kernel adds to a probed process, to single-step
 * instructions in. */
static __always_inline bool is_in_uprobes_page(__u64 address)
{
	return address - bpf_get_current_task_btf()->mm->uprobes_state.xol_area->vaddr < PAGE_BYTES;
}

static __always_inline void count_trap(struct current *current, union site_shape shape)
{
	struct traced_thread *thread = current->thread;

	thread->expenses[EXPENSE_STEP] += shape.stepped;
	if (unlikely(++thread->expenses[EXPENSE_TRAP] >= TRAPS_PER_FLUSH))
		flush_expenses(current->process, thread);
}

static __always_inline bool is_of_wanted_size(__u64 size)
{
	return size >= settings.min_size && size <= settings.max_size;
}

static __always_inline void send_release(struct current *current, enum record_type type,
					 __u64 address)
{
	struct release_record record = { quick_head(current, type), address };

	send_heap_event(current, &record, sizeof(record), DROPPED_RELEASE);
}

static __always_inline void start_timing(struct walker *walker)
{
	if (unlikely(++walker->untimed >= WALKS_PER_TIMING)) {
		walker->untimed = 0;
		walker->began = bpf_ktime_get_ns();
	}
}

static __always_inline void stop_timing(const struct walker *walker, struct traced_thread *thread)
{
	if (unlikely(!walker->untimed)) {
		__u64 taken = bpf_ktime_get_ns() - walker->began;

		thread->expenses[EXPENSE_WALK] +=
			taken < LONGEST_WALK_NANOSECONDS ? taken : LONGEST_WALK_NANOSECONDS;
	}
}

/* Walks the stack, and sends RECORD with it. LEAVE is the unwinding rule of the probed frame, which
 * is not listed. */
static __always_inline void send_allocation(struct current *current, struct pt_regs *registers,
					    union rule leave, struct allocation_record *record)
{
	struct walker *walker = take_walker();

	if (unlikely(!walker)) {
		send_heap_event(current, record, sizeof(*record), DROPPED_ALLOCATION);
		return;
	}
	start_timing(walker);
	record->stack = walk(walker, current, registers, registers, leave, RECORD_ALLOCATE);
	if (likely(record->stack >= STACK_FIRST_HANDLE)) {
		send_heap_event(current, record, sizeof(*record), DROPPED_ALLOCATION);
	} else if (record->stack == STACK_FOLLOWS) {
		walker->record.allocation = *record;
		/* Payloads know their record by its time. */
		walker->record.head.time = bpf_ktime_get_ns();
		if (!send_with_stack(walker, PRIORITY_EVENT, false))
			count_dropped(current, DROPPED_ALLOCATION);
	}
	stop_timing(walker, current->thread);
	return_walker(walker);
}
