#include "user/unwind/attribution.h"

#include "user/allocators/detect.h"
#include "user/unwind/nesting.h"

#include <string.h>

static enum requester requester_of(const struct code *codes, size_t depth)
{
	for (size_t i = 0, run = 0; i < MIN(depth, MAX_ALLOCATOR_DEPTH) && codes[i].module; i++) {
		const struct known_symbols *known = module_known_symbols(codes[i].module);

		run = i && codes[i].module == codes[i - 1].module ? run + 1 : 1;
		if (known->is_dynamic_linker && !i)
			return REQUESTER_LINKER;
		if (allocator_holds(module_allocator(codes[i].module), codes[i].address, run))
			return REQUESTER_ALLOCATOR;
		/* Past a frame in another file, it may be a constructor that asks. */
		for (int mapper = 0; run > i && mapper < MAPPER_COUNT; mapper++)
			if (span_holds(known->mappers[mapper], codes[i].address))
				return mapper == MAPPER_THREADS ? REQUESTER_THREADS
								: REQUESTER_LINKER;
	}
	return REQUESTER_PROGRAM;
}

/* Leaves the stack that called the allocator, which is then the one that its blocks have. */
static enum requester leave_allocator(struct unwinder *unwinder)
{
	struct trace *trace = unwinder->trace;
	struct code *codes = unwinder->codes;
	size_t inside = 0;

	for (size_t i = 0; i < MIN((size_t)trace->depth, MAX_ALLOCATOR_DEPTH) && codes[i].module;
	     i++)
		if (allocator_holds(module_allocator(codes[i].module), codes[i].address, SIZE_MAX))
			inside = i + 1;
	trace->depth -= inside;
	memmove(unwinder->frames, unwinder->frames + inside,
		trace->depth * sizeof(*unwinder->frames));
	memmove(codes, codes + inside, trace->depth * sizeof(*codes));
	return inside ? REQUESTER_ALLOCATOR : REQUESTER_PROGRAM;
}

/* Whether a block is for the program, or for an allocator that will report it in its turn. */
static enum requester requester_of_block(struct unwinder *unwinder)
{
	const struct trace *trace = unwinder->trace;
	size_t depth = 0;

	while (depth < MIN((size_t)trace->depth, MAX_ALLOCATOR_DEPTH) &&
	       unwinder->codes[depth].module &&
	       rule_at(unwinder, unwinder->frames[depth]).kind != RULE_SIGNAL)
		depth++;

	enum nesting nesting = nesting_of(unwinder->codes, depth);
	bool may_hide_entry = unwinder->by_frame_pointers ||
			      (trace->end != WALK_ROOT && trace->depth < MAX_ALLOCATOR_DEPTH);

	if (nesting == NESTING_NONE && may_hide_entry && unwinder->record->seems_nested)
		return REQUESTER_ALLOCATOR;
	return nesting == NESTING_IN_ALLOCATOR ? REQUESTER_ALLOCATOR : REQUESTER_PROGRAM;
}

/* A runtime's own threads are those that it started, and that run no code in its language. */
static enum thread_owner owner_of(struct unwinder *unwinder, enum runtime_id id)
{
	/* The C library's, and then the first of the thread's own. */
	const size_t thread_start_frames = 3;
	const struct module *library = runtimes_library(unwinder->runtimes, id);
	const struct trace *trace = unwinder->trace;
	bool started_by_runtime = false;

	if (!library || unwinder->runtimes->missing[id] || !runtime_kinds[id].owner_key)
		return OWNER_UNSAID;
	for (size_t i = 0; i < trace->depth; i++) {
		if (frame_tag(unwinder->frames[i]) == FRAME_RUNTIME)
			return OWNER_APPLICATION;
		started_by_runtime |= i + thread_start_frames >= trace->depth &&
				      unwinder->codes[i].module == library;
	}
	if (trace->end != WALK_ROOT)
		return OWNER_UNSAID;
	return started_by_runtime ? OWNER_RUNTIME : OWNER_APPLICATION;
}

void unwinder_attribute(struct unwinder *unwinder)
{
	const struct record_head *head = &unwinder->record->head;
	struct trace *trace = unwinder->trace;

	if (head->type == RECORD_ALLOCATE)
		trace->requester = requester_of_block(unwinder);
	if (head->type == RECORD_MAPPING)
		trace->requester = requester_of(unwinder->codes, trace->depth);
	if (head->type == RECORD_TIME)
		trace->requester = leave_allocator(unwinder);
	for (enum runtime_id id = 0; id < RUNTIME_COUNT && !trace->owner; id++) {
		trace->owner = owner_of(unwinder, id);
		if (trace->owner == OWNER_RUNTIME)
			trace->runtime = id;
	}
}
