/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The programs that report execs, exits and kills for lack of memory. Their records go through
 * the same ring as all others, so user space sees them in order with a process's events. */
#include "bpf/announcements.h"
#include "bpf/memory_size.h"
#include "bpf/sampling.h"

#define SIGNAL_GROUP_EXIT 0x4
#define RECENT_DEATHS 32

char licence[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings;
volatile struct reader_state reader;

/* Both are by the low bits of the pid. The first has the pids of traced processes that have ended,
 * and the second the start times of the victims that user space has been told of. */
__u32 recently_ended[RECENT_DEATHS];
__u64 recent_victims[RECENT_DEATHS];

/* For any thread at all: its process may have been let go, or have been announced as ended by
 * another thread that got there first. */
static __always_inline void forget_thread(__u32 id)
{
	struct traced_thread *thread = find_thread(id, false);

	if (!thread)
		return;

	struct traced_process *process = element_of(&processes, thread->process);

	if (process && process->kernel_pid == bpf_get_current_pid_tgid() >> 32)
		flush_expenses(process, thread);
	__builtin_memset(thread->expenses, 0, sizeof(thread->expenses));
	thread->outermost_call.address = thread->tail_call.address = 0;
	thread->system_call.began = 0;
	barrier();
	thread->id = 0;
}

SEC("tp_btf/sched_process_exec")
int process_exec(__u64 *arguments)
{
	__u32 id_before_exec = arguments[1];
	struct current current;

	forget_thread(id_before_exec);
	forget_announcement();
	if (!current_process(&current))
		return 0;
	forget_all_samples(&current);
	for (int id = 0; id < RUNTIME_COUNT; id++) {
		struct runtime_layout *layout = layout_of(current.slot, id);

		if (layout)
			*layout = (struct runtime_layout){ 0 };
	}
	current.process->image++;
	__sync_fetch_and_add(&current.process->generation, 1);

	/* If this is dropped, the next record's image tells of the exec. */
	struct exec_record record = { .head = new_head(&current, RECORD_EXEC) };

	bpf_get_current_comm(record.name, sizeof(record.name));
	send(&record, sizeof(record), PRIORITY_LIFE, true);
	return 0;
}

static __always_inline void check_anchor(struct current *current)
{
	struct record_head record = new_head(current, RECORD_ANCHOR_GONE);

	if (visible_id(bpf_get_current_task_btf()) == current->process->anchor &&
	    !send(&record, sizeof(record), PRIORITY_LIFE, true))
		count_dropped(current, DROPPED_HEAP);
}

static __always_inline void describe_victim(struct victim_record *record, struct task_struct *task)
{
	struct mm_struct *memory = BPF_CORE_READ(task, signal, oom_mm);
	struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	BPF_CORE_READ_STR_INTO(&record->name, task, group_leader, comm);
	record->anonymous_bytes = counted_bytes(memory, MM_ANONPAGES);
	record->swapped_bytes = counted_bytes(memory, MM_SWAPENTS);
	/* Above the root the reads fail, which leaves the names empty. */
	for (int level = 0; level < CGROUP_DEPTH; level++) {
		bpf_probe_read_kernel_str(record->cgroups[level], CGROUP_NAME_SIZE,
					  BPF_CORE_READ(cgroup, kn, name));
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
}

/* The OOM killer also marks a process that is dying anyway and needs memory to do so. That one
 * was not killed by it, unless it dies of SIGKILL. */
static __always_inline void report_victim(struct task_struct *task)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	__u32 pid = settings.pid_namespace ? visible_id(leader) : BPF_CORE_READ(leader, pid);
	__u64 began = BPF_CORE_READ(leader, start_time), time = bpf_ktime_get_ns();
	bool is_wanted = bpf_map_lookup_elem(&process_slots, &pid) ||
			 recently_ended[pid % RECENT_DEATHS] == pid || wanted_pages(leader);

	if (!pid || !is_wanted || BPF_CORE_READ(task, signal, group_exit_code) != SIGKILL ||
	    __sync_lock_test_and_set(&recent_victims[pid % RECENT_DEATHS], began) == began)
		return;

	struct victim_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record)
		return;
	record->head = (struct record_head){ RECORD_VICTIM, .thread = pid, .time = time };
	record->age = time - began;
	describe_victim(record, task);
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
}

/* The OOM killer sends SIGKILL first and marks its victim after that, so the victim may get to
 * thread_exit() unmarked. But the killer holds a lock meanwhile that the victim needs to give up
 * its memory, so this record is in the ring before the process's pidfd says that it has ended.
 *
 * Older kernels pass a thread's id in the place of the task. Nothing can be read at that address,
 * and the victim is reported when it exits. */
SEC("tp_btf/mark_victim")
int oom_kill(__u64 *arguments)
{
	report_victim((struct task_struct *)arguments[0]);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int thread_exit(__u64 *arguments)
{
	struct signal_struct *group = bpf_get_current_task_btf()->signal;
	struct current current;

	forget_thread(bpf_get_current_pid_tgid());
	if (group->oom_mm)
		report_victim(bpf_get_current_task_btf());
	if (!group->live.counter)
		forget_announcement();
	if (!current_process(&current))
		return 0;
	if (group->live.counter) {
		if (!(group->flags & SIGNAL_GROUP_EXIT))
			check_anchor(&current);
		return 0;
	}

	send_last_size(&current, true);

	struct exit_record record = {
		.head = new_head(&current, RECORD_EXIT),
		.wait_status = group->group_exit_code,
		.out_of_memory = group->oom_mm != NULL,
	};
	__u32 pid = visible_pid();

	recently_ended[pid % RECENT_DEATHS] = pid;
	/* Before the pid can be reused. If the last two threads exit at once, only one sends the
	 * record. */
	if (!bpf_map_delete_elem(&process_slots, &pid))
		send(&record, sizeof(record), PRIORITY_LIFE, true);
	return 0;
}
