/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The heap view: uprobes in the allocators. */
#include "bpf/blocks.h"
#include "bpf/calls.h"
#include "bpf/sampling.h"

#define MAX_STRING_BYTES (64 << 20)

struct string_scan {
	__u64 start;
	struct walker *walker; /* whose window keeps the length */
};

static long scan_string(__u32 turn, struct string_scan *scan)
{
	struct stack_window *window = &scan->walker->window;
	long read = bpf_probe_read_user_str(window->words, WINDOW_BYTES,
					    (void *)(scan->start + window->length));

	window->length += read > 0 ? read - 1 : 0;
	return read != WINDOW_BYTES;
}

static __always_inline __u64 string_size(struct current *current, __u64 start)
{
	struct string_scan scan = { start, take_walker() };

	if (!scan.walker) {
		count_dropped(current, DROPPED_HEAP);
		return 1;
	}
	scan.walker->window.length = 0;
	bpf_loop(MAX_STRING_BYTES / WINDOW_BYTES, scan_string, &scan, 0);

	__u64 size = scan.walker->window.length + 1;

	return_walker(scan.walker);
	return size;
}

/* Drawn at random: a fixed stride could fall into step with the program. */
static __always_inline bool is_wanted(const struct current *current, __u64 size)
{
	if (!is_of_wanted_size(size))
		return false;
	if (is_sampled(current))
		return is_drawn(size, current->process->sample_bytes);
	return settings.sample_rate == 1 || bpf_get_prandom_u32() % settings.sample_rate == 0;
}

/* RESULT is what CALL returns. */
static __always_inline void report_call(struct current *current, struct pt_regs *registers,
					union rule leave, const struct allocator_call *call,
					__u64 result)
{
	bool replaces = reallocates(call->role) && call->pointer;
	__u64 block = result, size = call->size;

	if (unlikely(call->role == ENTRY_ALLOCATE_INTO)) {
		if ((int)result)
			return;
		block = user_word(call->pointer);
		if (!block && size)
			count_dropped(current, DROPPED_HEAP);
	}
	if (unlikely(replaces && !block && size && call->role != ENTRY_REPLACE)) {
		remember_sample(current, call->pointer);
		send_release(current, RECORD_RELEASE_CANCELLED, call->pointer);
		return;
	}
	if (unlikely(call->role == ENTRY_RESIZE)) {
		if (result < size)
			return;
		block = call->pointer;
		if (forget_sample(current, block))
			send_release(current, RECORD_RELEASE, block);
	}
	if (unlikely(call->role == ENTRY_DUPLICATE))
		size = string_size(current, block);

	bool passed_on = call->kind == SITE_THROWING && block == current->thread->last_block;

	current->thread->last_block = block;
	if (passed_on || call->is_hooked || (!call->is_drawn && !is_wanted(current, size)))
		block = 0;
	if (replaces)
		send_release(current, RECORD_RELEASE_FINISHED, call->pointer);
	if (!block)
		return;
	remember_sample(current, block);

	struct allocation_record record = {
		.head = quick_head(current, RECORD_ALLOCATE),
		.address = block,
		.size = size,
		.weight = settings.sample_rate,
		.stack = STACK_NONE,
	};

	send_allocation(current, registers, leave, &record);
}

/* If this overflows, the call fails. */
static __always_inline __u64 size_at(const struct pt_regs *registers, union site_shape shape)
{
	__u64 size = register_value(registers, shape.size);

	return shape.count ? size * register_value(registers, shape.count) : size;
}

SEC("uprobe")
int heap_enter(struct pt_regs *registers)
{
	struct current current;

	if (!is_traced(&current, registers))
		return 0;

	union site_shape shape = { .cookie = bpf_get_attach_cookie(registers) };
	__u64 pointer = register_value(registers, shape.pointer);

	count_trap(&current, shape);
	if (unlikely(shape.kind == SITE_TRIPWIRE)) {
		count_dropped(&current, DROPPED_HEAP);
		return 0;
	}
	/* Inner releases need no telling apart: the second of two finds no block. */
	if (shape.role == ENTRY_RELEASE) {
		if (pointer == current.thread->last_block)
			current.thread->last_block = 0;
		if (pointer && forget_sample(&current, pointer))
			send_release(&current, RECORD_RELEASE, pointer);
		return 0;
	}

	struct allocator_call *call = begin_call(&current, entry_sp_at_site(registers, shape));

	if (!call)
		return 0;
	call->pointer = pointer;
	call->pc = registers->ip;
	call->role = shape.role;
	call->kind = shape.kind;
	call->has_hooks = shape.has_hooks;
	call->is_hooked = false;
	call->is_drawn = false;
	call->size = size_at(registers, shape);
	if (shape.kind == SITE_THROWING) {
		call->return_address = user_word(call->sp);
		current.thread->last_block = 0;
	}
	if (!reallocates(shape.role) || !pointer)
		return 0;
	/* A product that has overflowed to 0 must not pass for a request to release. */
	if (unlikely(!call->size) && register_value(registers, shape.count))
		call->size = register_value(registers, shape.size);
	if (forget_sample(&current, pointer))
		send_release(&current, RECORD_RELEASE_PENDING, pointer);
	else
		call->pointer = 0;
	return 0;
}

/* Inside a function, where its result is already known: one trap in the place of two. */
SEC("uprobe")
int heap_result(struct pt_regs *registers)
{
	struct current current;

	if (!is_traced(&current, registers))
		return 0;

	union site_shape shape = { .cookie = bpf_get_attach_cookie(registers) };
	__u64 sp = entry_sp_at_site(registers, shape);
	const struct allocator_call *begun = end_call(current.thread, sp);
	struct allocator_call call = { .role = ENTRY_ALLOCATE };

	count_trap(&current, shape);
	if (begun)
		call = *begun;
	else if (!shape.size || is_inner_call(current.thread, sp))
		return 0;
	else
		call.size = register_value(registers, shape.size);

	union rule leave = {
		.cfa_offset = shape.cfa_offset,
		.fp_offset = shape.fp_offset,
		.kind = RULE_FROM_SP + shape.cfa_from_fp,
	};

	report_call(&current, registers, leave, &call, register_value(registers, shape.pointer));
	return 0;
}

static __always_inline void on_return(struct current *current, struct pt_regs *registers)
{
	const struct allocator_call *call =
		end_call(current->thread, entry_sp_after_return(registers));

	current->thread->expenses[EXPENSE_RETURN]++;
	if (call)
		report_call(current, registers, (union rule){ .word = 0 }, call,
			    function_result(registers));
}

SEC("uretprobe")
int heap_return(struct pt_regs *registers)
{
	struct current current;

	if (is_traced(&current, registers))
		on_return(&current, registers);
	return 0;
}

enum { WITH_RETURN_PROBE, WITHOUT_RETURN_PROBE };

/* A session: it runs at the entry, and again on return if it has asked to. */
SEC("uprobe")
int heap_draw(struct pt_regs *registers)
{
	struct current current;

	keep_own_stack(registers, &no_sessions);
	if (!finds_heap_traced(&current, registers))
		return WITHOUT_RETURN_PROBE;
	if (registers->ip != bpf_get_func_ip(registers)) {
		on_return(&current, registers);
		return 0;
	}

	union site_shape shape = { .cookie = bpf_get_attach_cookie(registers) };
	__u64 size = size_at(registers, shape);
	/* A call that may throw needs to see the block of each one under it. */
	bool is_outermost = !current.thread->call_count;

	count_trap(&current, shape);
	if (is_outermost && !is_wanted(&current, size))
		return WITHOUT_RETURN_PROBE;

	struct allocator_call *call = begin_call(&current, entry_sp_at_site(registers, shape));

	if (!call)
		return WITHOUT_RETURN_PROBE;
	call->pointer = 0;
	call->pc = registers->ip;
	call->role = ENTRY_ALLOCATE;
	call->kind = SITE_ENTRY;
	call->has_hooks = shape.has_hooks;
	call->is_hooked = false;
	call->is_drawn = is_outermost;
	call->size = size;
	return WITH_RETURN_PROBE;
}
