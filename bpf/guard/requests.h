/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Posting a request to the guard, and holding the current thread until it is answered.
 *
 * A hold is a spin with a time limit, so it ends whatever becomes of the guard. Each process has
 * budgets for the time that holds may take. When one is used up, or no request is free, the
 * thread just goes on.
 *
 * The guard is the process that takes our breakpoints and jumps out of copied code and forked
 * children (see user/guard/guard.h). */
#pragma once

#include "bpf/abi/guard.h"
#include "bpf/current.h"

/* The bits of a mapping's vm_flags. */
#define VM_WRITE 0x2
#define VM_MAYSHARE 0x80

/* The holds of one budget take at most a twentieth of a process's time, after a first allowance.
 * The allowance is small for BUDGET_OF_GUESSES, and large for the holds that are likely to be
 * needed. A request that holds no thread is charged COST_OF_TELLING. Times are in nanoseconds. */
#define HOLD_SHARE 20
#define ALLOWANCE LONGEST_HOLD
#define URGENT_ALLOWANCE (100 * LONGEST_HOLD)
#define COST_OF_TELLING 100000ULL

/* How long a thread waits for an idle guard to take its request, and how long it takes to wake one
 * on the thread's own CPU, in nanoseconds. */
#define WAKING_TIME 100000000ULL
#define RINGING_TIME 200000ULL

#define SPINS_PER_LOOP (1 << 16)

struct guard_state guard;

/* The processes that may have our changes, by their pid in allocbpf's namespace. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_PATCHED_PROCESSES);
	__type(key, __u32);
	__type(value, struct patched_process);
} patched_processes SEC(".maps");

static __always_inline struct patched_process *find_patched(__u32 pid)
{
	return pid == ALL_PROCESSES ? NULL : bpf_map_lookup_elem(&patched_processes, &pid);
}

/* Returns the entry of the current process, whose pid is PID, or else the entry for ALL_PROCESSES;
 * or NULL. allocbpf and its children do not get the second. They copy no code, but they remap the
 * files that they read, which would keep the guard busy. */
static __always_inline struct patched_process *patched_or_any(__u32 pid)
{
	struct patched_process *patched = find_patched(pid);

	if (patched || !pid || pid == guard.owner)
		return patched;
	patched = element_of(&patched_processes, ALL_PROCESSES);
	if (!patched || visible_id(bpf_get_current_task_btf()->parent->group_leader) == guard.owner)
		return NULL;
	return patched;
}

/* These rings only wake the guard's threads. */
struct doorbell {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1); /* libbpf rounds it up to a page */
} call_doorbell SEC(".maps");

/* One doorbell for each CPU. Two CPUs that rang the same doorbell at once would share one wake-up,
 * which would come too late for the second. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, struct doorbell);
} trap_doorbells SEC(".maps");

/* Whether the budget at BUSY_UNTIL has room for another hold at TIME. */
static __always_inline bool may_hold(__u64 *busy_until, __u64 time, __u64 allowance)
{
	if (*busy_until < time)
		*busy_until = time;
	return *busy_until < time + allowance;
}

static long take_request(__u32 index, __u32 *taken)
{
	if (__sync_val_compare_and_swap(&guard.requests[index % MAX_HOLD_REQUESTS].ticket,
					TICKET_FREE, TICKET_FILLING))
		return 0;
	*taken = index;
	return 1;
}

/* Returns the pid of the current thread's ptracer: 0 if there is none, and ~0 if it is outside
 * allocbpf's pid namespace. */
static __always_inline __u32 ptracer(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!task->ptrace)
		return 0;
	return visible_id(task->parent->group_leader) ?: ~0U;
}

/* Copies REQUEST to a free place in the array, and wakes the guard. Returns the index of that
 * place, or MAX_HOLD_REQUESTS if none is free. */
static __always_inline __u32 post(struct hold_request *request, __u64 ticket, void *doorbell)
{
	__u32 index = MAX_HOLD_REQUESTS;

	request->ticket = TICKET_FILLING;
	request->thread = visible_id(bpf_get_current_task_btf());
	bpf_loop(MAX_HOLD_REQUESTS, take_request, &index, 0);
	if (index >= MAX_HOLD_REQUESTS)
		return index;
	guard.requests[index] = *request;
	__sync_lock_test_and_set(&guard.requests[index].ticket, ticket);
	bpf_ringbuf_output(doorbell, &ticket, sizeof(ticket), BPF_RB_FORCE_WAKEUP);
	return index;
}

static __always_inline __u64 ticket_at(__u64 time)
{
	return (time | 2) & ~1ULL;
}

struct wait {
	__u64 began, longest;
	__u32 index;
};

static __always_inline bool is_over(const struct wait *wait)
{
	__u64 ticket = *(volatile __u64 *)&guard.requests[wait->index % MAX_HOLD_REQUESTS].ticket;
	__u64 waited = bpf_ktime_get_ns() - wait->began;

	if ((ticket & ~1ULL) != ticket_at(wait->began) || waited > wait->longest)
		return true;
	return !*(volatile __u32 *)&guard.working && waited > WAKING_TIME;
}

static long spin_once(__u32 turn, struct wait *wait)
{
	return is_over(wait);
}

static long spin(__u32 turn, struct wait *wait)
{
	bpf_loop(SPINS_PER_LOOP, spin_once, wait, 0);
	return is_over(wait);
}

static __always_inline bool touches_probes(const struct patched_process *patched, __u64 start,
					   __u64 length)
{
	__u64 touches = 0;

	/* Subtracted, not compared: each branch here would double the verifier's work. */
	for (int i = 0; i < MAX_PROBED_SPANS; i++)
		touches |= (start - patched->probed[i].end) &
			   (patched->probed[i].start - (start + length));
	return touches >> 63;
}

static __always_inline bool is_on_a_repairers_cpu(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return cpu == guard.repairer_cpus[0] || cpu == guard.repairer_cpus[1];
}

/* Posts REQUEST and waits for the answer. A BPF program cannot sleep, so it spins. Unlike a stop by
 * a signal, nobody sees a spin, and it ends by itself whatever becomes of the guard. Interrupts
 * must be on. A spinning thread keeps the guard off its CPU. So a thread that takes the last CPU on
 * which the guard can repair spins only long enough to wake the guard, which then runs before the
 * thread is back in its program. */
static __always_inline void hold(struct patched_process *patched, struct hold_request *request,
				 __u64 *busy_until, __u64 allowance)
{
	struct wait wait = { .began = bpf_ktime_get_ns(), .longest = LONGEST_HOLD };

	if (!may_hold(busy_until, wait.began, allowance))
		return;

	__s32 taken = is_on_a_repairers_cpu();

	if (taken && __sync_fetch_and_add(&guard.free_repairer_cpus, -1) <= 1)
		wait.longest = RINGING_TIME;
	request->tree = patched->tree;
	wait.index = post(request, ticket_at(wait.began), &call_doorbell);
	if (wait.index < MAX_HOLD_REQUESTS)
		bpf_loop(SPINS_PER_LOOP, spin, &wait, 0);
	__sync_fetch_and_add(&guard.free_repairer_cpus, taken);
	*busy_until += HOLD_SHARE * (bpf_ktime_get_ns() - wait.began);
}

/* Posts the request, and lets the thread go on. */
static __always_inline void tell(struct patched_process *patched, struct hold_request *request,
				 __u64 *busy_until, void *doorbell)
{
	__u64 time = bpf_ktime_get_ns();

	if (!may_hold(busy_until, time, URGENT_ALLOWANCE))
		return;
	request->tree = patched->tree;
	*busy_until += HOLD_SHARE * COST_OF_TELLING;
	post(request, ticket_at(time), doorbell);
}

struct probe_search {
	__u64 start, length;
	__u64 is_found;
};

static long match_probed_part(struct task_struct *task, struct vm_area_struct *mapping,
			      struct probe_search *search)
{
	if (!mapping->vm_file || mapping->vm_flags & (VM_WRITE | VM_MAYSHARE))
		return 0;

	__u64 size = mapping->vm_file->f_inode->i_size;
	__u64 offset = mapping->vm_pgoff * PAGE_BYTES + search->start - mapping->vm_start;
	const struct probed_part *file = &guard.probed_parts[probed_part_slot(size)];

	search->is_found = (file->size == size || file->size == ANY_SIZE) && offset < file->end &&
			   offset + search->length > file->start;
	return 0;
}

/* Whether the memory maps the probed part of some file in the way that gets it uprobes: privately,
 * and not writable. That finds probes whose address is not yet known, as after an exec or under
 * --all. False also while another thread is changing the mappings. Interrupts must be on. */
static __always_inline bool maps_probes(__u64 start, __u64 length)
{
	struct probe_search search = { start, length, false };

	bpf_find_vma(bpf_get_current_task_btf(), start, match_probed_part, &search, 0);
	return search.is_found;
}
