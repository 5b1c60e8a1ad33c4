/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Watching for the system calls which show that probed code, or a copy of it, is about to be
 * run, changed or read by a debugger.
 *
 * Every system call on the machine passes here, and nearly all leave after a look at their
 * number. A thread is held before its call is made, while the copy can still be written and
 * cannot run.
 *
 * The guard is the process that takes our breakpoints and jumps out of copied code and forked
 * children (see user/guard/guard.h). To hold a thread is to make it wait for the guard. */
#pragma once

#include "bpf/arch/registers.h"
#include "bpf/guard/requests.h"

#include <asm/unistd.h>
#include <linux/mman.h>

#define F_ADD_SEALS 1033
#define MADV_GUARD_INSTALL 102
#define PTRACE_PEEKTEXT 1
#define PTRACE_POKEDATA 5

/* At most this many of the threads that a debugger traces are searched for one of a patched
 * process. */
#define MAX_TRACEES 8192

/* Whether the call may concern code, going by its arguments alone. Two common cases are left out:
 * the dynamic linker's mmap, the only one that still passes MAP_DENYWRITE, and realloc's mremap,
 * which never chooses the new address. */
static __always_inline bool may_concern_code(long number, const __u64 *arguments)
{
	if (number == __NR_mmap)
		return arguments[2] & PROT_EXEC && !(arguments[3] & MAP_DENYWRITE);
	if (number == __NR_mremap)
		return arguments[3] & (MREMAP_FIXED | MREMAP_DONTUNMAP);
	if (number == __NR_fcntl)
		return (__u32)arguments[1] == F_ADD_SEALS;
	if (number == __NR_madvise)
		return (__u32)arguments[2] == MADV_DONTNEED ||
		       (__u32)arguments[2] == MADV_DONTNEED_LOCKED ||
		       (__u32)arguments[2] == MADV_GUARD_INSTALL;
	return arguments[2] & (PROT_EXEC | PROT_WRITE);
}

/* Fills in the fields of REQUEST that depend on the system call. Returns the budget that the hold
 * is charged to, or NO_HOLD if the call needs none. */
static __always_inline enum hold_budget describe(struct hold_request *request,
						 const struct patched_process *patched, long number,
						 const __u64 *arguments)
{
	__u64 length = (arguments[1] + PAGE_BYTES - 1) & ~(PAGE_BYTES - 1);
	bool urgent = touches_probes(patched, arguments[0], length);

	request->start = arguments[0];
	request->length = length;
	if (number == __NR_fcntl) {
		*request = (struct hold_request){ .reason = HOLD_TO_MAP_FILE,
						  .descriptor = arguments[0],
						  .length = ~0ULL >> 1 };
	} else if (number == __NR_mmap) {
		request->makes_mutable_code =
			arguments[2] & PROT_WRITE || arguments[3] & MAP_SHARED;
		request->reason =
			arguments[3] & MAP_ANONYMOUS ? HOLD_TO_MAP_MEMORY : HOLD_TO_MAP_FILE;
		request->descriptor = arguments[4];
		request->start = arguments[5];
		guard.is_remapped |= urgent;
		if (request->reason == HOLD_TO_MAP_MEMORY &&
		    (!request->makes_mutable_code || patched->is_gated))
			return NO_HOLD;
	} else if (number == __NR_mremap) {
		request->reason = HOLD_TO_MOVE;
		request->destination = arguments[3] & MREMAP_FIXED ? arguments[4] : arguments[0];
		urgent |= touches_probes(patched, request->destination, length);
		guard.is_remapped |= urgent;
	} else if (number == __NR_madvise) {
		request->reason = HOLD_TO_DISCARD;
		return urgent ? BUDGET_OF_PROBES : NO_HOLD;
	} else {
		request->makes_mutable_code = arguments[2] & PROT_WRITE && arguments[2] & PROT_EXEC;
		if (arguments[2] & PROT_WRITE && (urgent || maps_probes(arguments[0], length))) {
			request->reason = HOLD_TO_WRITE;
			return BUDGET_OF_PROBES;
		}
		request->reason = HOLD_TO_EXECUTE;
		if (!(arguments[2] & PROT_EXEC))
			return NO_HOLD;
	}
	return urgent ? BUDGET_OF_PROBES : BUDGET_OF_GUESSES;
}

/* The hold comes before the call, while the copy can still be written and no thread can run it. */
static __always_inline void hold_caller(long number, const __u64 *arguments)
{
	__u32 pid = visible_pid();
	struct patched_process *patched = patched_or_any(pid);

	if (!patched)
		return;

	struct hold_request request = { 0 };
	enum hold_budget budget = describe(&request, patched, number, arguments);

	if (budget == NO_HOLD)
		return;
	request.pid = pid;
	request.is_followed = ptracer() == guard.owner;
	hold(patched, &request, &patched->busy_until[budget],
	     budget == BUDGET_OF_GUESSES ? ALLOWANCE : URGENT_ALLOWANCE);
}

struct tracee_search {
	struct list_head *head, *link;
	__u64 start, length;
	__u32 found;
};

static long match_tracee(__u32 turn, struct tracee_search *search)
{
	struct list_head *link = search->link;

	search->link = link = BPF_CORE_READ(link, next);
	if (!link || link == search->head)
		return 1;

	struct task_struct *thread =
		(void *)link - bpf_core_field_offset(struct task_struct, ptrace_entry);
	struct task_struct *leader = BPF_CORE_READ(thread, group_leader);
	__u32 pid = settings.pid_namespace ? visible_id(leader) : BPF_CORE_READ(leader, pid);
	const struct patched_process *patched = find_patched(pid);

	if (!patched || !touches_probes(patched, search->start, search->length))
		return 0;
	search->found = pid;
	return 1;
}

/* A debugger saves the byte under a breakpoint by reading at most a word, with ptrace or from
 * /proc/PID/mem, and writes the breakpoint in the same way. */
static __always_inline void note_debugger(long number, const __u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool by_ptrace = number == __NR_ptrace;
	struct tracee_search search = { .start = by_ptrace ? arguments[2] : arguments[3],
					.length = by_ptrace ? sizeof(long) : arguments[2] };

	if (search.length > sizeof(long) ||
	    (by_ptrace && (arguments[0] < PTRACE_PEEKTEXT || arguments[0] > PTRACE_POKEDATA)))
		return;
	search.head = search.link = &task->ptraced;
	bpf_loop(MAX_TRACEES, match_tracee, &search, 0);

	struct patched_process *patched = find_patched(search.found);

	if (!patched)
		return;

	struct hold_request request = { .reason = HOLD_FOR_DEBUGGER,
					.start = search.start,
					.length = search.length,
					.pid = search.found };
	__u32 debugger = visible_pid();

	if (debugger != guard.owner && debugger != guard.self)
		tell(patched, &request, &patched->busy_until[BUDGET_OF_PROBES], &call_doorbell);
}

SEC("tp_btf/sys_enter")
int guard_call(__u64 *context)
{
	long number = (long)context[1];
	bool may_debug = number == __NR_ptrace || number == __NR_pread64 || number == __NR_pwrite64;
	__u64 arguments[6];

	if (likely(number != __NR_mprotect && number != __NR_mmap && number != __NR_mremap &&
		   number != __NR_pkey_mprotect && number != __NR_fcntl && number != __NR_madvise &&
		   !may_debug))
		return 0;
	system_call_arguments((struct pt_regs *)context[0], arguments);
	if (in_32_bit_system_call())
		return 0;
	if (may_debug)
		note_debugger(number, arguments);
	else if (may_concern_code(number, arguments))
		hold_caller(number, arguments);
	return 0;
}
