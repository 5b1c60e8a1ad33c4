/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Exec and exit, as records in order with the rest. */
#include "bpf/memory_size.h"
#include "bpf/sampling.h"
#include "bpf/send.h"

#define SIGNAL_GROUP_EXIT 0x4

char licence[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings;
volatile struct reader_state reader;

/* For any thread at all: its process may have been let go, or have been announced as ended by
 * another thread that got there first. */
static __always_inline void forget_thread(__u32 id)
{
	struct traced_thread *thread = find_thread(id, false);

	if (!thread)
		return;

	struct traced_process *process = element_of(&processes, thread->process);

	if (process && process->kernel_pid == bpf_get_current_pid_tgid() >> 32)
		settle_expenses(process, thread);
	__builtin_memset(thread->expenses, 0, sizeof(thread->expenses));
	thread->outermost_call.address = thread->departed_call.address = 0;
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
	if (!current_process(&current))
		return 0;
	forget_all_samples(&current);

	struct hotspot *jvm = element_of(&jvms, current.slot);

	if (jvm)
		jvm->code_end = 0;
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

SEC("tp_btf/sched_process_exit")
int thread_exit(__u64 *arguments)
{
	struct signal_struct *group = bpf_get_current_task_btf()->signal;
	struct current current;

	forget_thread(bpf_get_current_pid_tgid());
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

	/* Before the pid can be reused. Of two last threads, one gets to tell. */
	if (!bpf_map_delete_elem(&process_slots, &pid))
		send(&record, sizeof(record), PRIORITY_LIFE, true);
	return 0;
}
