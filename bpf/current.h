/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finding the state of the process and the thread that a program is running in, if they are
 * traced.
 *
 * Threads are kept in an array of our own, and get their slot at their first event. The kernel's
 * task storage would cost a helper call, and on Linux 6.1 it fails for every task on a CPU while
 * one of them is preempted inside it. */
#pragma once

#include "bpf/maps.h"

#define THREAD_PROBES 32
#define MAX_PID_NAMESPACE_DEPTH 32

/* The thread that a program is running in, and its state in our maps. */
struct current {
	struct task_struct *task;
	struct traced_process *process;
	struct traced_thread *thread;
	__u32 thread_id;
	__u32 slot; /* the process's index in the table of processes */
};

struct thread_search {
	__u32 id;
	__u32 found; /* an index plus one */
};

static long match_thread(__u32 distance, struct thread_search *search)
{
	__u32 index = (search->id + distance) & settings.thread_mask;
	struct traced_thread *thread = element_of(&threads, index);

	if (!thread || thread->id != search->id)
		return 0;
	search->found = index + 1;
	return 1;
}

static long claim_thread(__u32 distance, struct thread_search *search)
{
	__u32 index = (search->id + distance) & settings.thread_mask;
	struct traced_thread *thread = element_of(&threads, index);

	if (!thread || thread->id || __sync_val_compare_and_swap(&thread->id, 0, search->id))
		return 0;
	search->found = index + 1;
	return 1;
}

static __always_inline struct traced_thread *find_thread(__u32 id, bool or_claim)
{
	struct thread_search search = { .id = id };

	bpf_loop(THREAD_PROBES, match_thread, &search, 0);
	if (!search.found && or_claim)
		bpf_loop(THREAD_PROBES, claim_thread, &search, 0);
	return element_of(&threads, search.found - 1);
}

struct id_search {
	struct pid *ids;
	__u32 found;
};

static long match_pid_namespace(__u32 level, struct id_search *search)
{
	struct pid *ids = search->ids;
	struct upid *id = (struct upid *)((char *)ids + bpf_core_field_offset(ids->numbers) +
					  (__u64)level * bpf_core_type_size(struct upid));

	if (level > BPF_CORE_READ(ids, level))
		return 1;
	if (BPF_CORE_READ(id, ns, ns.inum) != settings.pid_namespace)
		return 0;
	search->found = BPF_CORE_READ(id, nr);
	return 1;
}

/* Returns a task's id in allocbpf's pid namespace, or 0 if it has none there. */
static __always_inline __u32 visible_id(struct task_struct *task)
{
	if (!settings.pid_namespace)
		return task->pid;

	struct id_search search = { BPF_CORE_READ(task, thread_pid), 0 };

	bpf_loop(MAX_PID_NAMESPACE_DEPTH, match_pid_namespace, &search, 0);
	return search.found;
}

static __always_inline __u32 visible_pid(void)
{
	return visible_id(bpf_get_current_task_btf()->group_leader);
}

/* Fills in CURRENT, except for `task` and `thread`. Returns false if the process is not traced. */
static __always_inline bool current_process(struct current *current)
{
	__u32 pid = visible_pid();
	__u32 *slot = bpf_map_lookup_elem(&process_slots, &pid);

	if (!slot)
		return false;
	current->slot = *slot;
	current->thread_id = bpf_get_current_pid_tgid();
	current->process = element_of(&processes, current->slot);
	return current->process && current->process->tracing;
}

static __always_inline void count_dropped(struct current *current, enum dropped what)
{
	__sync_fetch_and_add(&current->process->dropped[what], 1);
	__sync_fetch_and_add(&reader.drops, 1);
}

/* Fills in all of CURRENT. Returns false if the process is not traced, or if the array of threads
 * has no room. In the second case, an event of the kind WHAT is counted as dropped. */
static __always_inline bool current_thread(struct current *current, enum dropped what)
{
	struct task_struct *task = current->task = bpf_get_current_task_btf();
	__u32 id = task->pid, pid = task->tgid;
	struct traced_thread *thread = element_of(&threads, id & settings.thread_mask);

	if (likely(thread && thread->id == id)) {
		current->thread = thread;
		current->thread_id = id;
		current->slot = thread->process;
		current->process = element_of(&processes, current->slot);
		/* A process that was let go may be back, in another slot. */
		if (likely(current->process && current->process->kernel_pid == pid &&
			   current->process->tracing))
			return true;
	}
	if (!current_process(current))
		return false;
	current->thread = find_thread(id, true);
	if (!current->thread) {
		count_dropped(current, what);
		return false;
	}
	current->thread->process = current->slot;
	if (!current->process->kernel_pid)
		current->process->kernel_pid = pid;
	return true;
}

/* Moves the thread's counts of probe costs into the totals of its process. */
static __always_inline void flush_expenses(struct traced_process *process,
					   struct traced_thread *thread)
{
	for (int i = 0; i < EXPENSE_COUNT; i++) {
		__sync_fetch_and_add(&process->expenses[i], thread->expenses[i]);
		thread->expenses[i] = 0;
	}
}
