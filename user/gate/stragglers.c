#include "user/gate/stragglers.h"

#include "user/gate/activity.h"
#include "user/gate/thread.h"
#include "user/process/maps.h"

#include <sys/syscall.h>

#define MAX_STACK_BYTES (8 * MIB) /* in all, so that the pause stays short */
#define WORDS_AT_ONCE 2048

struct search {
	struct memory *memory;
	const struct survey *survey;
	const uint64_t *hops;
	size_t hop_count;
	struct span bounds; /* of the hops */
	uint64_t bytes_left;
	struct still_used found;
};

static void note_writable(void *context, const struct mapping *mapping)
{
	struct stragglers *stragglers = context;

	if (mapping->writable)
		*APPEND(stragglers->writable, stragglers->writable_count) =
			(struct span){ mapping->start, mapping->end };
}

void stragglers_init(struct stragglers *stragglers, const struct process *process)
{
	*stragglers = (struct stragglers){ 0 };
	maps_visit(process, note_writable, stragglers);
}

void stragglers_deinit(struct stragglers *stragglers)
{
	free(stragglers->writable);
}

static bool is_hop(const struct search *search, uint64_t word)
{
	for (size_t i = 0; span_holds(search->bounds, word) && i < search->hop_count; i++)
		if (word == search->hops[i])
			return true;
	return false;
}

static bool is_in_gate(const struct search *search, uint64_t word)
{
	for (size_t i = 0; i < search->survey->count; i++)
		if (span_holds(search->survey->gates[i].span, word))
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
static uint64_t stack_end(const struct stragglers *stragglers, pid_t thread, uint64_t sp)
{
	const struct span *mapping = NULL;
	uint64_t list = 0, length;

	if (stragglers->writable)
		mapping = bsearch(&sp, stragglers->writable, stragglers->writable_count,
				  sizeof(*mapping), against_span);
	if (!mapping)
		return 0;
	syscall(SYS_get_robust_list, thread, &list, &length);
	return span_holds((struct span){ sp, mapping->end }, list) ? list : mapping->end;
}

/* Stacks are littered with old return addresses into a gate. In a signal frame, the flags and the
 * code segment follow the address. Returns false if the stack cannot be searched. */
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
			search->found.hops |= is_hop(search, words[i]);
			search->found.gates |= (uint16_t)words[i] == USER_CODE_SEGMENT &&
					       is_in_gate(search, last_but_one);
			last_but_one = last;
			last = words[i];
		}
	}
	return true;
}

struct still_used stragglers_find(const struct stragglers *stragglers,
				  const struct process *process, struct memory *memory,
				  const struct survey *survey, const uint64_t *hops,
				  size_t hop_count)
{
	struct search search = {
		memory, survey, hops, hop_count, { UINT64_MAX, 0 }, .bytes_left = MAX_STACK_BYTES
	};
	struct threads threads = threads_list(process);

	for (size_t i = 0; i < hop_count; i++)
		search.bounds = (struct span){ MIN(search.bounds.start, hops[i]),
					       MAX(search.bounds.end, hops[i] + 1) };
	for (size_t i = 0; i < threads.count && !search.found.hops; i++) {
		struct whereabouts thread = thread_whereabouts(threads.all[i]);

		if (thread.activity == ACTIVITY_GONE)
			continue;
		search.found.gates |= is_in_gate(&search, thread.pc);
		if (is_hop(&search, thread.pc) ||
		    !search_stack(&search, thread.sp,
				  stack_end(stragglers, threads.all[i], thread.sp)))
			search.found.hops = true;
	}
	free(threads.all);
	search.found.gates |= search.found.hops;
	return search.found;
}
