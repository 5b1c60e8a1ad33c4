/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The guard's programs. They follow the forks of probed processes, and hold a thread for the guard
 * when a copy of probed code may be about to run.
 *
 * They are an object of their own, which the guard loads and which so outlives allocbpf. Apart from
 * a look at the number of each system call, they run only at rare events. */
#include "bpf/abi/guard.h"
#include "bpf/current.h"
#include "bpf/x86_64.h"

#include <asm/unistd.h>
#include <linux/mman.h>

#define SIGTRAP 5
#define SI_KERNEL 0x80
#define F_ADD_SEALS 1033

/* Holds take at most a twentieth of a process's time, after a first allowance. The allowance is
 * larger for those that are likely to be needed, so that a JIT compiler cannot use it up. */
#define HOLD_SHARE 20
#define ALLOWANCE LONGEST_HOLD
#define URGENT_ALLOWANCE (100 * LONGEST_HOLD)
#define COST_OF_TRAP 100000ULL

#define SPINS_PER_LOOP (1 << 16)

char licence[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings;
struct guard_state guard;

/* By pid, as allocbpf's namespace has it. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_CARRIERS);
	__type(key, __u32);
	__type(value, struct carrier);
} carriers SEC(".maps");

/* These rings only wake the guard's threads. */
struct bell {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PAGE_BYTES);
} call_bell SEC(".maps");

/* By CPU. Two CPUs that ring one bell at once share one wake-up, which is too late for the second.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, struct bell);
} trap_bells SEC(".maps");

static __always_inline struct carrier *find_carrier(__u32 pid)
{
	return pid == ANY_CARRIER ? NULL : bpf_map_lookup_elem(&carriers, &pid);
}

static __always_inline struct carrier *carrier_or_any(__u32 pid)
{
	return pid ? find_carrier(pid) ?: element_of(&carriers, ANY_CARRIER) : NULL;
}

SEC("tp_btf/sched_process_fork")
int guard_fork(__u64 *arguments)
{
	struct task_struct *parent = bpf_get_current_task_btf();
	struct task_struct *child = (struct task_struct *)arguments[1];
	struct carrier *inherited =
		child->tgid == parent->tgid ? NULL : find_carrier(visible_pid());

	if (!inherited || !inherited->follows_forks)
		return 0;

	struct carrier carrier = *inherited;
	__u32 pid = visible_id(child);

	carrier.born = bpf_ktime_get_ns();
	if (carrier.state != CARRIER_CLEAN)
		carrier.state = child->mm == parent->mm ? CARRIER_SHARER : CARRIER_CHILD;
	if (bpf_map_update_elem(&carriers, &pid, &carrier, BPF_ANY) &&
	    carrier.state == CARRIER_CHILD)
		__sync_fetch_and_add(&guard.lost_children, 1);
	__sync_fetch_and_add(&guard.forks, 1);
	return 0;
}

/* A target's probes stay with it across an exec. */
SEC("tp_btf/sched_process_exec")
int guard_exec(__u64 *arguments)
{
	__u32 pid = visible_pid();
	struct carrier *carrier = find_carrier(pid);

	if (carrier && carrier->state != CARRIER_TARGET)
		bpf_map_delete_elem(&carriers, &pid);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int guard_exit(__u64 *arguments)
{
	if (bpf_get_current_task_btf()->signal->live.counter)
		return 0;

	__u32 pid = visible_pid();

	if (find_carrier(pid))
		bpf_map_delete_elem(&carriers, &pid);
	return 0;
}

static __always_inline bool may_hold(struct carrier *carrier, __u64 time, __u64 allowance)
{
	if (carrier->busy_until < time)
		carrier->busy_until = time;
	return carrier->busy_until < time + allowance;
}

static long take_request(__u32 index, __u32 *taken)
{
	if (__sync_val_compare_and_swap(&guard.requests[index % MAX_HOLD_REQUESTS].ticket,
					TICKET_FREE, TICKET_FILLING))
		return 0;
	*taken = index;
	return 1;
}

/* Whoever has the current thread under ptrace; or 0. */
static __always_inline __u32 ptracer(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!task->ptrace)
		return 0;
	return visible_id(task->parent->group_leader) ?: ~0U;
}

/* Returns the index of the request, or MAX_HOLD_REQUESTS if none is free. */
static __always_inline __u32 post(struct hold_request *request, __u64 ticket, void *bell)
{
	__u32 index = MAX_HOLD_REQUESTS;

	request->ticket = TICKET_FILLING;
	request->thread = visible_id(bpf_get_current_task_btf());
	bpf_loop(MAX_HOLD_REQUESTS, take_request, &index, 0);
	if (index >= MAX_HOLD_REQUESTS)
		return index;
	guard.requests[index] = *request;
	__sync_lock_test_and_set(&guard.requests[index].ticket, ticket);
	bpf_ringbuf_output(bell, &ticket, sizeof(ticket), BPF_RB_FORCE_WAKEUP);
	return index;
}

static __always_inline __u64 ticket_at(__u64 time)
{
	return (time | 2) & ~1ULL;
}

struct wait {
	__u64 began;
	__u32 index;
};

static __always_inline bool is_over(const struct wait *wait)
{
	__u64 ticket = *(volatile __u64 *)&guard.requests[wait->index % MAX_HOLD_REQUESTS].ticket;
	__u64 waited = bpf_ktime_get_ns() - wait->began;

	if ((ticket & ~1ULL) != ticket_at(wait->began) || waited > LONGEST_HOLD)
		return true;
	return !*(volatile __u32 *)&guard.working && waited > guard.patience;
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

static __always_inline bool touches_probes(const struct carrier *carrier, __u64 start, __u64 length)
{
	__u64 touches = 0;

	/* Subtracted, not compared: each branch here would double the verifier's work. */
	for (int i = 0; i < MAX_CARRIER_SPANS; i++)
		touches |= (start - carrier->probed[i].end) &
			   (carrier->probed[i].start - (start + length));
	return touches >> 63;
}

/* Whether the arguments alone allow that the call concerns code. The dynamic linker, and only it,
 * still passes MAP_DENYWRITE; realloc never chooses where mremap puts a block. */
static __always_inline bool may_concern_code(long number, const __u64 *arguments)
{
	if (number == __NR_mmap)
		return arguments[2] & PROT_EXEC &&
		       !(arguments[3] & (MAP_ANONYMOUS | MAP_DENYWRITE));
	if (number == __NR_mremap)
		return arguments[3] & (MREMAP_FIXED | MREMAP_DONTUNMAP);
	if (number == __NR_fcntl)
		return (__u32)arguments[1] == F_ADD_SEALS;
	return arguments[2] & (PROT_EXEC | PROT_WRITE);
}

/* Fills in what is particular to the call, and returns its allowance: 0 if it needs no hold. */
static __always_inline __u64 describe(struct hold_request *request, const struct carrier *carrier,
				      long number, const __u64 *arguments)
{
	__u64 length = (arguments[1] + PAGE_BYTES - 1) & ~(PAGE_BYTES - 1);
	bool urgent = touches_probes(carrier, arguments[0], length);

	request->start = arguments[0];
	request->length = length;
	if (number == __NR_fcntl) {
		*request = (struct hold_request){ .reason = HOLD_TO_MAP_FILE,
						  .descriptor = arguments[0],
						  .length = ~0ULL >> 1 };
	} else if (number == __NR_mmap) {
		request->reason = HOLD_TO_MAP_FILE;
		request->descriptor = arguments[4];
		request->start = arguments[5];
	} else if (number == __NR_mremap) {
		request->reason = HOLD_TO_MOVE;
		request->destination = arguments[3] & MREMAP_FIXED ? arguments[4] : arguments[0];
		urgent |= touches_probes(carrier, request->destination, length);
	} else if (urgent && arguments[2] & PROT_WRITE) {
		request->reason = HOLD_TO_WRITE;
	} else if (arguments[2] & PROT_EXEC) {
		request->reason = HOLD_TO_EXECUTE;
	} else {
		return 0;
	}
	return urgent ? URGENT_ALLOWANCE : ALLOWANCE;
}

/* The hold comes before the call, while the copy can still be written and no thread can run it. A
 * program cannot sleep here, so it spins. Unlike a stop by a signal, that is seen by nobody, and it
 * ends by itself whatever becomes of the guard. */
SEC("tp_btf/sys_enter")
int guard_call(__u64 *context)
{
	long number = (long)context[1];
	__u64 arguments[6];

	if (likely(number != __NR_mprotect && number != __NR_mmap && number != __NR_mremap &&
		   number != __NR_pkey_mprotect && number != __NR_fcntl))
		return 0;
	system_call_arguments((struct pt_regs *)context[0], arguments);
	if (!may_concern_code(number, arguments) || in_32_bit_system_call())
		return 0;

	__u32 pid = visible_pid();
	struct carrier *carrier = carrier_or_any(pid);

	if (!carrier)
		return 0;

	struct hold_request request = { 0 };
	__u64 allowance = describe(&request, carrier, number, arguments);
	struct wait wait = { .began = bpf_ktime_get_ns() };

	if (!allowance || !may_hold(carrier, wait.began, allowance))
		return 0;
	request.pid = pid;
	request.family = carrier->family;
	request.is_followed = ptracer() == guard.owner;
	wait.index = post(&request, ticket_at(wait.began), &call_bell);
	if (wait.index < MAX_HOLD_REQUESTS)
		bpf_loop(SPINS_PER_LOOP, spin, &wait, 0);
	carrier->busy_until += HOLD_SHARE * (bpf_ktime_get_ns() - wait.began);
	return 0;
}

/* For a copy that runs without any of those calls, as one in writable and executable memory can.
 * Interrupts are off here, so there is no waiting. But the guard has a real-time thread on this
 * CPU, which runs before the signal is delivered. */
SEC("tp_btf/signal_generate")
int guard_trap(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct kernel_siginfo *info = (struct kernel_siginfo *)arguments[1];

	if (likely((int)arguments[0] != SIGTRAP) || arguments[2] != (__u64)task ||
	    BPF_CORE_READ(info, si_code) != SI_KERNEL)
		return 0;

	struct hold_request request = { .reason = HOLD_AT_TRAP, .length = 1, .pid = visible_pid() };
	struct carrier *carrier = carrier_or_any(request.pid);
	__u32 follower = ptracer();
	void *bell = element_of(&trap_bells, request.cpu = bpf_get_smp_processor_id());

	/* Under a debugger, traps are the debugger's business. */
	if (!carrier || !bell || (follower && follower != guard.owner))
		return 0;
	request.family = carrier->family;
	request.is_followed = follower;
	request.start = ((struct pt_regs *)bpf_task_pt_regs(task))->ip - 1;

	char *first = (char *)(request.start - trap_position(request.start));

	for (int i = 0; i < TRAP_PIECES; i++)
		bpf_probe_read_user(request.code + i * TRAP_PIECE_BYTES, TRAP_PIECE_BYTES,
				    first + i * TRAP_PIECE_BYTES);

	__u64 key = trap_key(request.start, (__u64 *)(request.code + TRAP_PIECE_BYTES));
	__u64 time = bpf_ktime_get_ns();

	if (guard.foreign_traps[key % FOREIGN_TRAPS] == key ||
	    !may_hold(carrier, time, URGENT_ALLOWANCE))
		return 0;
	carrier->busy_until += HOLD_SHARE * COST_OF_TRAP;
	post(&request, ticket_at(time), bell);
	return 0;
}
