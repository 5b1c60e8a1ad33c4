/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The heap view: uprobes on the entries of allocators, and on their returns. */
#include "bpf/stacks.h"

/* How far from an entry the allocator's own calls to its other entries may be. */
#define ALLOCATOR_CODE_BYTES (256U << 10)
#define TRAPS_PER_SETTLING 64

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} no_programs SEC(".maps");

/* From Linux 6.13 a program may be given a per-CPU stack, which a preempted uprobe program would
 * share with the next. One that holds a tail call keeps the thread's. The call is never made. */
static __always_inline void keep_own_stack(struct pt_regs *registers)
{
	if (unlikely(!registers->ip))
		bpf_tail_call(registers, &no_programs, 0);
}

static __always_inline void send_release(struct current *current, enum record_type type,
					 __u64 address)
{
	struct release_record record = { new_head(current, type), address };

	if (unlikely(!send(&record, sizeof(record), PRIORITY_EVENT, false)))
		count_dropped(current, DROPPED_HEAP);
}

static __always_inline __u64 stack_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* Whether the allocator is calling itself. Forgets the calls that a longjmp has left, whose
 * return address is no longer diverted. */
static __always_inline bool is_inner_call(struct traced_thread *thread, __u64 sp)
{
	for (int i = MAX_CALLS - 1; i >= 0; i--) {
		const struct allocator_call *outer = &thread->calls[i];

		if (i >= thread->call_count)
			continue;
		if (outer->sp < sp || stack_word(outer->sp) != trampoline()) {
			thread->call_count = i;
			continue;
		}
		if (outer->sp == sp)
			return true; /* a tail call */
		__u32 distance = (__u32)stack_word(sp) - outer->pc + ALLOCATOR_CODE_BYTES;

		return outer->sp - sp < SIGNAL_FRAME_BYTES && distance < 2 * ALLOCATOR_CODE_BYTES;
	}
	return false;
}

static __always_inline void count_trap(struct current *current, union entry_shape shape)
{
	struct traced_thread *thread = current->thread;

	thread->expenses[EXPENSE_STEP] += shape.stepped;
	thread->expenses[EXPENSE_RETURN] += needs_return_probe(shape);
	if (unlikely(++thread->expenses[EXPENSE_TRAP] >= TRAPS_PER_SETTLING))
		settle_expenses(current->process, thread);
}

SEC("uprobe")
int heap_enter(struct pt_regs *registers)
{
	struct current current;

	keep_own_stack(registers);
	if (!current_thread(&current, DROPPED_HEAP) || !(current.process->tracing & TRACING_HEAP))
		return 0;

	union entry_shape shape = { .cookie = bpf_get_attach_cookie(registers) };
	struct traced_thread *thread = current.thread;
	__u64 pointer = function_argument(registers, shape.pointer);

	count_trap(&current, shape);
	/* Inner releases need no telling apart: the second of two finds no block. */
	if (shape.role == ENTRY_RELEASE) {
		if (pointer)
			send_release(&current, RECORD_RELEASE, pointer);
		return 0;
	}
	if (unlikely(thread->call_count) && is_inner_call(thread, registers->sp))
		return 0;

	__u64 count = thread->call_count, size = function_argument(registers, shape.size);

	if (unlikely(count >= MAX_CALLS)) {
		count_dropped(&current, DROPPED_HEAP);
		return 0;
	}
	/* If this overflows, the call fails. */
	if (shape.count)
		size *= function_argument(registers, shape.count);
	thread->calls[count] = (struct allocator_call){
		.sp = registers->sp,
		.size = size,
		.pointer = pointer,
		.pc = registers->ip,
		.role = shape.role,
	};
	thread->call_count = count + 1;
	if (shape.role == ENTRY_REALLOCATE && pointer)
		send_release(&current, RECORD_RELEASE_PENDING, pointer);
	return 0;
}

/* NULL for an inner call, or one that began before tracing did. */
static __always_inline const struct allocator_call *end_call(struct traced_thread *thread, __u64 sp)
{
	for (int i = MAX_CALLS - 1; i >= 0; i--) {
		if (i < thread->call_count && thread->calls[i].sp == sp) {
			thread->call_count = i;
			return &thread->calls[i];
		}
	}
	return NULL;
}

static __always_inline bool send_allocation(struct current *current, struct pt_regs *registers,
					    struct allocation_record *record)
{
	struct walker *walker = record->address ? take_walker() : NULL;

	if (likely(walker)) {
		record->stack = walk(walker, current, registers, registers, RECORD_ALLOCATE);
		if (unlikely(record->stack == STACK_FOLLOWS)) {
			walker->record.allocation = *record;

			bool sent = send_with_stack(walker, PRIORITY_EVENT, false);

			return_walker(walker);
			return sent;
		}
		return_walker(walker);
	}
	return send(record, sizeof(*record), PRIORITY_EVENT, false);
}

SEC("uretprobe")
int heap_return(struct pt_regs *registers)
{
	struct current current;

	keep_own_stack(registers);
	if (!current_thread(&current, DROPPED_HEAP))
		return 0;

	const struct allocator_call *call = end_call(current.thread, entry_sp(registers));
	__u64 block = function_result(registers);

	if (!call)
		return 0;
	if (unlikely(call->role == ENTRY_ALLOCATE_INTO)) {
		if ((int)block)
			return 0;
		if (bpf_probe_read_user(&block, sizeof(block), (void *)call->pointer))
			count_dropped(&current, DROPPED_HEAP);
	}

	bool replaces = call->role == ENTRY_REALLOCATE && call->pointer;

	if (unlikely(replaces && !block && call->size)) {
		send_release(&current, RECORD_RELEASE_CANCELLED, call->pointer);
		return 0;
	}
	if (call->size < settings.min_size || call->size > settings.max_size)
		block = 0;
	if (!block && !replaces)
		return 0;

	struct allocation_record record = {
		.head = new_head(&current, replaces ? RECORD_REALLOCATE : RECORD_ALLOCATE),
		.address = block,
		.size = call->size,
		.weight = 1,
		.stack = STACK_NONE,
	};

	if (unlikely(!send_allocation(&current, registers, &record)))
		count_dropped(&current, DROPPED_HEAP);
	return 0;
}
