/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Telling user space of processes that it does not trace yet, but would want to.
 *
 * User space finds most processes by listing /proc every few seconds, which costs nothing for those
 * that end in between. One that takes memory fast cannot wait for that, so it is announced from the
 * system call in which it maps the memory. */
#pragma once

#include "bpf/abi/announcements.h"
#include "bpf/memory_size.h"

/* A process that is older than this will already have been found in /proc. */
#define MAX_ANNOUNCED_AGE (60 * 1000000000ULL)

#define ANNOUNCED_SLOTS 1024
#define CLASS_SHIFT 30
#define PID_MASK ((1U << CLASS_SHIFT) - 1)

/* From a name to the size, in pages, that a process of that name must reach to be announced. The
 * empty name stands for all names that are not listed. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_WANTED_NAMES);
	__uint(key_size, THREAD_NAME_SIZE);
	__uint(value_size, sizeof(__u32));
} wanted_names __weak SEC(".maps");

/* What has been announced already, indexed by the low bits of the pid. A slot holds a pid, and from
 * bit CLASS_SHIFT on its size class. If two pids share a slot, one may be announced twice. */
ARRAY_MAP(announced, __u32[ANNOUNCED_SLOTS], 0);

static __always_inline __u32 *announcement_of(__u32 pid)
{
	__u32 *slots = element_of(&announced, 0);

	return slots ? &slots[pid % ANNOUNCED_SLOTS] : NULL;
}

/* NULL if user space has no interest in a process of LEADER's name. */
static __always_inline const __u32 *wanted_pages(struct task_struct *leader)
{
	char name[THREAD_NAME_SIZE] = {}, any[THREAD_NAME_SIZE] = {};

	BPF_CORE_READ_STR_INTO(&name, leader, comm);
	return bpf_map_lookup_elem(&wanted_names, name) ?: bpf_map_lookup_elem(&wanted_names, any);
}

/* For a process that is not traced, and has just changed its mappings. */
static __always_inline void announce_new_process(void)
{
	struct task_struct *task = bpf_get_current_task_btf(), *leader = task->group_leader;
	__u32 pid = task->tgid, *last;

	if (!settings.announces || !(last = announcement_of(pid)) ||
	    *last == (pid | (__u32)SIZE_LARGE << CLASS_SHIFT))
		return;

	struct new_process_record record = { .head = { RECORD_NEW_PROCESS,
						       .time = bpf_ktime_get_ns() } };

	if (record.head.time - leader->start_time > MAX_ANNOUNCED_AGE)
		return;

	const __u32 *least = wanted_pages(leader);
	__u64 shared = counted_bytes(task->mm, MM_SHMEMPAGES);
	__u64 resident = shared + counted_bytes(task->mm, MM_ANONPAGES);

	if (!least || task->mm->data_vm + (shared >> settings.page_shift) < *least)
		return;
	record.size_class = (resident >= MEDIUM_PROCESS_BYTES) + (resident >= LARGE_PROCESS_BYTES);
	if ((*last & PID_MASK) == pid && *last >> CLASS_SHIFT >= record.size_class)
		return;
	record.head.thread = visible_pid();
	if (record.head.thread && send(&record, sizeof(record), PRIORITY_LIFE, true))
		*last = pid | record.size_class << CLASS_SHIFT;
}

/* At an exec or an exit: the next program with this pid may be announced again. */
static __always_inline void forget_announcement(void)
{
	__u32 pid = bpf_get_current_pid_tgid() >> 32, *last;

	if (settings.announces && (last = announcement_of(pid)) && (*last & PID_MASK) == pid)
		*last = 0;
}
