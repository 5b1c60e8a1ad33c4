#include "user/gate/code_in_use.h"

#include "user/arch/thread_registers.h"
#include "user/process/maps.h"
#include "user/remote/activity.h"

#include <sys/syscall.h>

#define MAX_STACK_BYTES (8 * MIB) /* in all, so that the pause stays short */
#define WORDS_AT_ONCE 2048

struct search {
	struct memory *memory;
	const struct gate_list *list;
	const uint64_t *trampolines;
	size_t trampoline_count;
	struct span bounds; /* of the trampolines */
	uint64_t bytes_left;
	struct code_in_use found;
};

void stack_mappings_init(struct stack_mappings *stacks, const struct process *process)
{
	*stacks = (struct stack_mappings){ 0 };
	for_each_mapping(mapping, process)
		if (mapping->writable)
			*APPEND(stacks->writable, stacks->writable_count) =
				(struct span){ mapping->start, mapping->end };
}

void stack_mappings_deinit(struct stack_mappings *stacks)
{
	free(stacks->writable);
}

static bool is_trampoline(const struct search *search, uint64_t word)
{
	for (size_t i = 0; span_holds(search->bounds, word) && i < search->trampoline_count; i++)
		if (word == search->trampolines[i])
			return true;
	return false;
}

static bool is_in_gate(const struct search *search, uint64_t word)
{
	for (size_t i = 0; i < search->list->count; i++)
		if (span_holds(search->list->gates[i].span, word))
			return true;
	return false;
}

static int against_span(const void *address, const void *element)
{
	const struct span *span = element;
	uint64_t wanted = *(const uint64_t *)address;

	return span_holds(*span, wanted) ? 0 : COMPARE(wanted, span->start);
}

/* 0 if it cannot be told. The kernel may have merged a stack with the mapping above, but glibc
 * keeps a thread's list of robust locks at the top of its stack. */
static uint64_t stack_end(const struct stack_mappings *stacks, pid_t thread, uint64_t sp)
{
	const struct span *mapping = NULL;
	uint64_t list = 0, length;

	if (stacks->writable)
		mapping = bsearch(&sp, stacks->writable, stacks->writable_count, sizeof(*mapping),
				  against_span);
	if (!mapping)
		return 0;
	syscall(SYS_get_robust_list, thread, &list, &length);
	return span_holds((struct span){ sp, mapping->end }, list) ? list : mapping->end;
}

/* Stacks are littered with old return addresses into a gate, so there only the program counter
 * of a signal frame counts. Returns false if the stack cannot be searched. */
static bool search_stack(struct search *search, uint64_t start, uint64_t end)
{
	uint64_t words[WORDS_AT_ONCE], last = 0, last_but_one = 0;

	if (!end || end - start > search->bytes_left)
		return false;
	search->bytes_left -= end - start;
	for (uint64_t at = start & -sizeof(*words); at < end; at += sizeof(words)) {
		size_t size = MIN(sizeof(words), end - at);

		if (!memory_read(search->memory, at, words, size))
			return false;
		for (size_t i = 0; i < size / sizeof(*words); i++) {
			search->found.trampolines |= is_trampoline(search, words[i]);
			search->found.gates |=
				is_in_gate(search, last_but_one) && is_signal_frame_mark(words[i]);
			last_but_one = last;
			last = words[i];
		}
	}
	return true;
}

struct code_in_use code_in_use_find(const struct stack_mappings *stacks,
				    const struct process *process, struct memory *memory,
				    const struct gate_list *list, const uint64_t *trampolines,
				    size_t trampoline_count)
{
	struct search search = { memory,
				 list,
				 trampolines,
				 trampoline_count,
				 { UINT64_MAX, 0 },
				 .bytes_left = MAX_STACK_BYTES };
	SCOPED_THREADS struct threads threads = threads_list(process->directory);

	for (size_t i = 0; i < trampoline_count; i++)
		search.bounds = (struct span){ MIN(search.bounds.start, trampolines[i]),
					       MAX(search.bounds.end, trampolines[i] + 1) };
	for (size_t i = 0; i < threads.count && !search.found.trampolines; i++) {
		struct syscall_state thread = thread_syscall_state(threads.all[i]);

		if (thread.activity == ACTIVITY_GONE)
			continue;
		search.found.gates |= is_in_gate(&search, thread.pc);
		if (is_trampoline(&search, thread.pc) ||
		    !search_stack(&search, thread.sp, stack_end(stacks, threads.all[i], thread.sp)))
			search.found.trampolines = true;
	}
	search.found.gates |= search.found.trampolines;
	return search.found;
}
