/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The guard's programs. They follow the forks of probed processes, and hold a thread for the guard
 * when a copy of probed code may be about to run.
 *
 * They are an object of their own, which the guard loads and which so outlives allocbpf. Apart from
 * a look at the number of each system call, they run only at rare events; traps.h has the one
 * exception. */
#include "bpf/guard/calls.h"
#include "bpf/guard/traps.h"

char licence[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings;

SEC("tp_btf/sched_process_fork")
int guard_fork(__u64 *arguments)
{
	struct task_struct *parent = bpf_get_current_task_btf();
	struct task_struct *child = (struct task_struct *)arguments[1];
	struct patched_process *inherited =
		child->tgid == parent->tgid ? NULL : find_patched(visible_pid());

	if (!inherited || !inherited->follows_forks)
		return 0;

	struct patched_process patched = *inherited;
	__u32 pid = visible_id(child);

	patched.born = bpf_ktime_get_ns();
	if (patched.state != PATCHED_CLEAN)
		patched.state = child->mm == parent->mm ? PATCHED_SHARER : PATCHED_CHILD;
	if (bpf_map_update_elem(&patched_processes, &pid, &patched, BPF_ANY) &&
	    patched.state == PATCHED_CHILD)
		__sync_fetch_and_add(&guard.lost_children, 1);
	__sync_fetch_and_add(&guard.forks, 1);
	return 0;
}

/* A target's probes stay with it across an exec. */
SEC("tp_btf/sched_process_exec")
int guard_exec(__u64 *arguments)
{
	__u32 pid = visible_pid();
	struct patched_process *patched = find_patched(pid);

	if (patched && patched->state != PATCHED_TARGET)
		bpf_map_delete_elem(&patched_processes, &pid);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int guard_exit(__u64 *arguments)
{
	if (bpf_get_current_task_btf()->signal->live.counter)
		return 0;

	__u32 pid = visible_pid();

	if (find_patched(pid))
		bpf_map_delete_elem(&patched_processes, &pid);
	return 0;
}
