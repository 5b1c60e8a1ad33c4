/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Noticing a copy of probed code that runs with no system call to warn of it, as it can in
 * memory that is both writable and executable.
 *
 * The first sign of such a copy is the trap of its breakpoint, or the fault of its jump. The
 * thread is held there if that is safe. Otherwise the guard is woken, to catch the thread before
 * it gets the signal.
 *
 * The guard is the process that takes our breakpoints and jumps out of copied code and forked
 * children (see user/guard/guard.h). A gate is the code that --fast maps into a target to sample
 * its allocations (see user/gate/gates.h). */
#pragma once

#include "bpf/guard/requests.h"

#define SIGTRAP 5
#define SIGSEGV 11
#define SI_KERNEL 0x80

/* Reads the code around the request's address into the request. Returns false if the guard has seen
 * this trap before, and found that it is not ours. */
static __always_inline bool may_be_ours(struct hold_request *request)
{
	char *first = (char *)(request->start - trap_position(request->start));

	for (int i = 0; i < TRAP_PIECES; i++)
		bpf_probe_read_user(request->code + i * TRAP_PIECE_BYTES, TRAP_PIECE_BYTES,
				    first + i * TRAP_PIECE_BYTES);

	__u64 key = trap_key(request->start, (__u64 *)(request->code + TRAP_PIECE_BYTES));

	return guard.foreign_traps[key % FOREIGN_TRAPS] != key;
}

/* This many frames of the kernel's stack are searched for the function that takes the mmap lock. */
#define LOOKUP_FRAMES 8

#define BEGINS_WITH(name, prefix) (!bpf_strncmp(name, sizeof(prefix) - 1, prefix))

struct caller_search {
	__u64 frames[LOOKUP_FRAMES];
	char name[32];
	bool is_past_tracepoint;
};

/* Leaves the name of the tracepoint's caller in the search. */
static long name_frame(__u32 index, struct caller_search *search)
{
	__u64 address = search->frames[index % LOOKUP_FRAMES];

	bpf_snprintf(search->name, sizeof(search->name), "%ps", &address, sizeof(address));
	if (search->is_past_tracepoint)
		return 1;
	search->is_past_tracepoint = BEGINS_WITH(search->name, "__mmap_lock_do_trace");
	return 0;
}

/* The tracepoint is also passed in interrupts and NMIs, and with interrupts off, when another
 * tool's BPF program tries the lock. The user's registers then look just as they do at a
 * breakpoint, but there we may neither spin nor try the lock ourselves. So the lock's taker must be
 * the kernel's look-up, or a function that it is inlined in. Those may sleep, so they run in the
 * task with interrupts on. */
static __always_inline bool is_in_uprobe_lookup(void *context)
{
	struct caller_search search = { 0 };

	bpf_get_stack(context, search.frames, sizeof(search.frames), 0);
	bpf_loop(LOOKUP_FRAMES, name_frame, &search, 0);
	return search.is_past_tracepoint && (BEGINS_WITH(search.name, "find_active_uprobe") ||
					     BEGINS_WITH(search.name, "handle_swbp") ||
					     BEGINS_WITH(search.name, "uprobe_notify_resume"));
}

/* In a process with uprobes, the kernel takes this lock to look up a breakpoint that was hit. Only
 * then does it read the byte again, and if the breakpoint has gone it restarts the instruction and
 * raises no signal. So a hold here leaves no trace at all.
 *
 * The whole machine passes this tracepoint often, so it is attached only while it is needed. */
SEC("tp_btf/mmap_lock_start_locking")
int guard_lookup(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *registers = (struct pt_regs *)bpf_task_pt_regs(task);
	bool is_in_system_call = system_call_number(registers) != -1;
	__u64 address = breakpoint_address(registers);
	__u8 byte;

	if (is_in_system_call || arguments[0] != (__u64)task->mm)
		return 0;

	__u32 pid = visible_pid();
	struct patched_process *patched = patched_or_any(pid);

	/* A hit of a real uprobe comes here too, if another thread is changing the mappings. */
	if (!patched || (!guard.is_remapped && touches_probes(patched, address, 1)) ||
	    bpf_probe_read_user(&byte, 1, (void *)address) || byte != BREAKPOINT ||
	    !is_in_uprobe_lookup(arguments) || maps_probes(address, 1))
		return 0;

	struct hold_request request = {
		.reason = HOLD_BEFORE_TRAP, .start = address, .length = 1, .pid = pid
	};

	/* Some of the allowance is left for the last resort. */
	if (may_be_ours(&request))
		hold(patched, &request, &patched->busy_until[BUDGET_OF_TRAPS],
		     URGENT_ALLOWANCE / 2);
	return 0;
}

/* The last resort for a breakpoint, and the only one for a gate's jump, which faults where it
 * lands. Interrupts are off here, so there is no waiting. But the guard has a real-time thread on
 * this CPU, which runs before the signal is delivered. */
SEC("tp_btf/signal_generate")
int guard_signal(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct kernel_siginfo *info = (struct kernel_siginfo *)arguments[1];
	int signal = (int)arguments[0];

	if (likely(signal != SIGTRAP && signal != SIGSEGV) || arguments[2] != (__u64)task)
		return 0;

	struct hold_request request = { .reason = HOLD_AT_TRAP,
					.length = 1,
					.pid = visible_pid(),
					.is_fault = signal == SIGSEGV };
	struct patched_process *patched = patched_or_any(request.pid);
	__u64 next = program_counter((struct pt_regs *)bpf_task_pt_regs(task));
	int code = BPF_CORE_READ(info, si_code);
	__u32 follower = ptracer();
	void *doorbell = element_of(&trap_doorbells, request.cpu = bpf_get_smp_processor_id());

	/* Under a debugger, signals are the debugger's business. */
	if (!patched || !doorbell || (follower && follower != guard.owner))
		return 0;
	if (request.is_fault ? !patched->is_gated || code <= 0 || fault_address(task) != next
			     : code != SI_KERNEL)
		return 0;
	request.is_followed = follower;
	request.start = request.is_fault ? next : next - 1;
	if (may_be_ours(&request))
		tell(patched, &request, &patched->busy_until[BUDGET_OF_TRAPS], doorbell);
	return 0;
}
