/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the heap's figures are set against: units of work, and CPU time. */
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

/* In the kernel, only system calls are the program's own time. */
static __always_inline bool is_probe_time(const struct current *current, __u64 interrupted_pc,
					  const struct pt_regs *user)
{
	if ((__s64)interrupted_pc < 0)
		return !in_program_system_call(user);
	return has_just_left_probe(current->thread, user) || user->ip - trampoline() < PAGE_BYTES;
}

SEC("perf_event")
int clock_sample(struct interrupted *context)
{
	struct current current;

	if (!current_thread(&current, DROPPED_HEAP) || !(current.process->tracing & TRACING_HEAP))
		return 0;

	const struct pt_regs *user = (const struct pt_regs *)bpf_task_pt_regs(current.task);

	/* Were only those lost that need the ring, the allocator's share would seem smaller. */
	if (reader.crowded || is_probe_time(&current, context->pc, user))
		return 0;
	if (may_be_in_allocator(current.process, user->ip)) {
		struct walker *walker = take_walker();

		if (!walker)
			return 0;
		walk(walker, &current, context, user, (union rule){ .word = 0 }, RECORD_TIME);
		walker->record.head = new_head(&current, RECORD_TIME);

		bool sent = send_with_stack(walker, PRIORITY_STACK_COPY, false);

		return_walker(walker);
		if (!sent)
			return 0;
	}
	__sync_fetch_and_add(&current.process->time_samples, 1);
	return 0;
}
