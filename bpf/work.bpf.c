/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The programs that measure what allocations are compared with: calls of the function that --per
 * names, and samples of the CPU clock for --time. */
#include "bpf/blocks.h"

#define REFILL_REGISTERS 2
#define LONGEST_PROBE_NANOSECONDS 30000

SEC("uprobe")
int unit_of_work(struct pt_regs *registers)
{
	struct current current;

	if (!is_traced(&current, registers))
		return 0;
	count_trap(&current, (union site_shape){ .cookie = bpf_get_attach_cookie(registers) });
	__sync_fetch_and_add(&current.process->units, 1);
	return 0;
}

static __always_inline bool may_be_in_allocator(const struct traced_process *process, __u64 pc)
{
	__u64 inside = 0;

	for (int i = 0; i < MAX_ALLOCATOR_FILES; i++)
		inside |= pc - process->allocator_code[i].start < process->allocator_code[i].length;
	return inside;
}

/* An interrupt that falls due while the kernel is on its way back from a probe comes at the next
 * instruction, and the two or three after that wait for the pipeline to fill again. Where a probed
 * branch led is not known, so they are told by how few registers have changed. */
static __always_inline bool has_just_left_probe(const struct traced_thread *thread,
						const struct pt_regs *user)
{
	__u32 registers[NOTED_REGISTERS];
	__u64 changed = 0;

	note_registers(user, registers);
	for (int i = 0; i < NOTED_REGISTERS; i++) {
		__u64 difference = registers[i] ^ thread->last_probe.registers[i];

		barrier_var(difference); /* each branch would double the verifier's work */
		changed += (difference + 0xffffffff) >> 32;
	}
	return changed <= REFILL_REGISTERS &&
	       bpf_ktime_get_ns() - thread->last_probe.time < LONGEST_PROBE_NANOSECONDS;
}

static __always_inline bool send_time(struct current *current, struct interrupted *context,
				      const struct pt_regs *user)
{
	struct walker *walker = take_walker();

	if (!walker)
		return false;
	walk(walker, current, context, user, (union rule){ .word = 0 }, RECORD_TIME);
	walker->record.head = new_head(current, RECORD_TIME);

	bool sent = send_with_stack(walker, PRIORITY_STACK_COPY, false);

	return_walker(walker);
	return sent;
}

/* Whether the sample counts. One that may be in an allocator does once its stack is sent. */
static __always_inline bool take_sample(struct current *current, struct interrupted *context)
{
	const struct pt_regs *user =
		(const struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
	bool in_kernel = (__s64)context->pc < 0;

	/* In the kernel, only system calls are the program's own time. */
	if (in_kernel && !in_program_system_call(user))
		return false;
	/* No slot is taken there: the interrupted program may be taking one, or the thread's exit
	 * may have freed it for good. A thread without one is in no allocator's system call. */
	if (in_kernel && !find_thread(current->thread_id, false))
		return true;
	if (!current_thread(current, DROPPED_HEAP))
		return false;
	if (!in_kernel && (has_just_left_probe(current->thread, user) ||
			   is_in_uprobes_page(program_counter(user))))
		return false;
	return !may_be_in_allocator(current->process, program_counter(user)) ||
	       send_time(current, context, user);
}

SEC("perf_event")
int clock_sample(struct interrupted *context)
{
	struct current current;

	/* Were only those lost that need the ring, the allocator's share would seem smaller. */
	if (reader.crowded || !current_process(&current))
		return 0;

	struct traced_process *process = current.process;

	if (process->tracing & TRACING_HEAP && take_sample(&current, context))
		__sync_fetch_and_add(&process->time_samples, 1);
	return 0;
}
