#include "user/gate/code_in_use.h"

#include "user/arch/thread_registers.h"
#include "user/remote/activity.h"

#include <sys/syscall.h>

#define MAX_STACK_BYTES (8 * MIB) /* in all, so that the pause stays short */
#define WORDS_AT_ONCE 2048

void code_in_use_init(struct code_in_use *use, const struct process *process, struct memory *memory,
		      const struct gate_list *list)
{
	*use = (struct code_in_use){ process, memory, list, .bounds = { UINT64_MAX, 0 } };
	use->trampoline_count =
		gate_list_find_patches(list, memory, PATCHES_IN_PADDING, &use->trampolines);
	for (size_t i = 0; i < use->trampoline_count; i++)
		use->bounds = (struct span){ MIN(use->bounds.start, use->trampolines[i]),
					     MAX(use->bounds.end, use->trampolines[i] + 1) };
	for_each_mapping(mapping, process)
		if (mapping->writable)
			*APPEND(use->writable, use->writable_count) =
				(struct span){ mapping->start, mapping->end };
}

void code_in_use_deinit(struct code_in_use *use)
{
	free(use->trampolines);
	free(use->writable);
}

static bool is_trampoline(const struct code_in_use *use, uint64_t word)
{
	return span_holds(use->bounds, word) &&
	       CONTAINS(use->trampolines, use->trampoline_count, word);
}

static int against_span(const void *address, const void *element)
{
	const struct span *span = element;
	uint64_t wanted = *(const uint64_t *)address;

	return span_holds(*span, wanted) ? 0 : COMPARE(wanted, span->start);
}

/* 0 if it cannot be told. The kernel may have merged a stack with the mapping above, but glibc
 * keeps a thread's list of robust locks at the top of its stack. */
static uint64_t stack_end(const struct code_in_use *use, pid_t thread, uint64_t sp)
{
	const struct span *mapping = SEARCH(&sp, use->writable, use->writable_count, against_span);
	uint64_t list = 0, length;

	if (!mapping)
		return 0;
	syscall(SYS_get_robust_list, thread, &list, &length);
	return span_holds((struct span){ sp, mapping->end }, list) ? list : mapping->end;
}

/* Stacks are littered with old return addresses into a gate, so there only the program counter
 * of a signal frame counts. Returns false if the stack cannot be searched. */
static bool search_stack(struct code_in_use *use, uint64_t start, uint64_t end)
{
	uint64_t words[WORDS_AT_ONCE], last = 0, last_but_one = 0;

	if (!end || end - start > MAX_STACK_BYTES - use->searched_bytes)
		return false;
	use->searched_bytes += end - start;
	for (uint64_t at = start & -sizeof(*words); at < end; at += sizeof(words)) {
		size_t size = MIN(sizeof(words), end - at);

		if (!memory_read(use->memory, at, words, size))
			return false;
		for (size_t i = 0; i < size / sizeof(*words); i++) {
			use->has_trampolines |= is_trampoline(use, words[i]);
			use->has_gates |= is_signal_frame_mark(words[i]) &&
					  gate_list_find(use->list, last_but_one);
			last_but_one = last;
			last = words[i];
		}
	}
	return true;
}

void code_in_use_find(struct code_in_use *use)
{
	SCOPED_THREADS struct threads threads = threads_list(use->process->directory);

	for (size_t i = 0; i < threads.count && !use->has_trampolines; i++) {
		struct syscall_state thread = thread_syscall_state(threads.all[i]);

		if (thread.activity == ACTIVITY_GONE)
			continue;
		use->has_gates |= gate_list_find(use->list, thread.pc) != NULL;
		if (is_trampoline(use, thread.pc) ||
		    !search_stack(use, thread.sp, stack_end(use, threads.all[i], thread.sp)))
			use->has_trampolines = true;
	}
	use->has_gates |= use->has_trampolines;
}
