/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What --fast needs from the kernel to pause a thread unnoticed.
 *
 * The iterators are run for one thread at a time, and do not disturb it. The tracepoints are
 * attached only during a pause, and only where perf events cannot be had. */
#include "bpf/abi/pause.h"
#include "bpf/arch/registers.h"
#include "vmlinux/pause.h"

#include <linux/bpf.h>
#include <linux/filter.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define MAX_STACK_BYTES 65536
#define MAX_TREE_DEPTH 64
#define MAX_THREADS_TO_STOP 4096
#define TIMEOUT_FUNCTION "process_timeout"

char licence[] SEC("license") = "Dual MIT/GPL";

static __always_inline __u64 word_at(__u64 address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

/* Whether this is a high-resolution timer that is queued now. Such a timer begins with its node in
 * a red-black tree, and the root of that tree is in one of the clocks of a CPU. */
static __always_inline bool is_queued_hrtimer(struct hrtimer *timer)
{
	struct hrtimer_clock_base *clock = BPF_CORE_READ(timer, base);
	struct hrtimer_cpu_base *cpu = BPF_CORE_READ(clock, cpu_base);
	__u64 index = BPF_CORE_READ(clock, index);
	struct rb_node *node = (struct rb_node *)timer;

	if ((__u64)clock != (__u64)cpu + bpf_core_field_offset(cpu->clock_base) +
				    index * bpf_core_type_size(struct hrtimer_clock_base))
		return false;
	for (int depth = 0; depth < MAX_TREE_DEPTH; depth++) {
		const __u64 colour_bits = 3;
		struct rb_node *parent =
			(struct rb_node *)(BPF_CORE_READ(node, __rb_parent_color) & ~colour_bits);

		if (!parent)
			return word_at((__u64)clock + bpf_core_field_offset(clock->active)) ==
			       (__u64)node;
		if (BPF_CORE_READ(parent, rb_left) != node &&
		    BPF_CORE_READ(parent, rb_right) != node)
			return false;
		node = parent;
	}
	return false;
}

/* Whether this is the queued timer of a schedule_timeout(), which is what sockets wait in. */
static __always_inline bool is_queued_timeout(struct timer_list *timer)
{
	char name[sizeof(TIMEOUT_FUNCTION)];
	__u64 function = (__u64)BPF_CORE_READ(timer, function);

	if (word_at((__u64)BPF_CORE_READ(timer, entry.pprev)) != (__u64)timer)
		return false;
	bpf_snprintf(name, sizeof(name), "%ps", &function, sizeof(function));
	return !bpf_strncmp(name, sizeof(name), TIMEOUT_FUNCTION);
}

struct timer_search {
	__u64 stack_pointer;
	struct thread_facts facts;
};

static long match_timer(__u32 index, struct timer_search *search)
{
	__u64 address = search->stack_pointer + index * sizeof(__u64);
	struct hrtimer *precise = (struct hrtimer *)address;
	struct timer_list *coarse = (struct timer_list *)address;

	if (is_queued_hrtimer(precise)) {
		search->facts.deadline =
			BPF_CORE_READ(precise, _softexpires) - BPF_CORE_READ(precise, base, offset);
	} else if (is_queued_timeout(coarse)) {
		search->facts.deadline = BPF_CORE_READ(coarse, expires);
		search->facts.jiffies = bpf_jiffies64();
		search->facts.time = bpf_ktime_get_ns();
	}
	return search->facts.deadline != 0;
}

/* Every wait keeps its timer on the thread's kernel stack, which ends at the user's registers. The
 * timers of earlier waits may still lie there too, but they are no longer queued. */
SEC("iter/task")
int read_facts(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task)
		return 0;

	struct timer_search search = {
		.stack_pointer = BPF_CORE_READ((struct task_struct___paused *)task, thread.sp),
		.facts.kernel_id = task->pid,
	};
	/* The verifier allows no arithmetic on this pointer, only on a copy of its bytes. */
	__u64 registers = bpf_task_pt_regs(task);
	__u64 bytes = word_at((__u64)&registers) - search.stack_pointer;

	if (bytes < MAX_STACK_BYTES) /* one that has ended has no stack */
		bpf_loop(bytes / sizeof(__u64), match_timer, &search, 0);
	bpf_seq_write(context->meta->seq, &search.facts, sizeof(search.facts));
	return 0;
}

/* The longest filter would not fit in an iterator's output, so only its length goes there. */
__u32 filter_index;
struct sock_filter filter_steps[BPF_MAXINSNS];

static long to_older_filter(__u32 index, struct seccomp_filter **filter)
{
	struct seccomp_filter *newer = *filter;

	*filter = BPF_CORE_READ(newer, prev);
	return !*filter;
}

SEC("iter/task")
int read_filter(struct bpf_iter__task *context)
{
	struct task_struct___paused *task = (void *)context->task;

	if (!task || !bpf_core_field_exists(task->seccomp.filter))
		return 0;

	struct seccomp_filter *found = BPF_CORE_READ(task, seccomp.filter);

	bpf_loop(filter_index, to_older_filter, &found, 0);

	struct seccomp_filter *filter = found;
	struct sock_fprog_kern *source = BPF_CORE_READ(filter, prog, orig_prog);
	__u64 length = BPF_CORE_READ(source, len);

	if ((filter && !length) || length > BPF_MAXINSNS)
		return 0;
	bpf_probe_read_kernel(filter_steps, length * sizeof(*filter_steps),
			      BPF_CORE_READ(source, filter));
	bpf_seq_write(context->meta->seq, &length, sizeof(length));
	return 0;
}

/* The signal that each thread is to get, by its id in the initial pid namespace. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_THREADS_TO_STOP);
	__type(key, __u32);
	__type(value, __u32);
} stop_signals SEC(".maps");

/* Whoever deletes the entry has decided whether the signal is sent. A thread whose tracer has died
 * gets none, as nobody would keep it from being delivered. Nor does one that has blocked the signal
 * since it was chosen: it would not stop, and could see the signal pending. */
static __always_inline void send_stop_signal(bool is_call_over)
{
	__u32 id = bpf_get_current_pid_tgid();
	const __u32 *wanted = bpf_map_lookup_elem(&stop_signals, &id);

	if (!wanted)
		return;

	__u32 signal = *wanted;
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *registers = (struct pt_regs *)bpf_task_pt_regs(task);
	bool is_in_call = !is_call_over && system_call_number(registers) >= 0;
	__u64 blocked = BPF_CORE_READ((struct task_struct___paused *)task, blocked.sig[0]);

	if (task->ptrace && !is_in_call && !(blocked >> (signal - 1) & 1) &&
	    !bpf_map_delete_elem(&stop_signals, &id) && bpf_send_signal_thread(signal))
		bpf_map_update_elem(&stop_signals, &id, &signal, BPF_ANY);
}

SEC("tp_btf/sys_exit")
int stop_after_call(void *context)
{
	send_stop_signal(true);
	return 0;
}

/* For a thread that makes no calls. The scheduler's tick is such a timer. */
SEC("tp_btf/hrtimer_expire_entry")
int stop_at_tick(void *context)
{
	send_stop_signal(false);
	return 0;
}
