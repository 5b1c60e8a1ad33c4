#include "user/allocators/jump_targets.h"

#include "user/base/memory.h"

#define MAX_READ_BYTES (16 * KIB)
#define NEARBY_BYTES (24 * KIB)
#define MAX_SPANS 64

void jump_targets_add(struct spans *spans, const struct code_reader *code, uint64_t start)
{
	if (spans->count < MAX_SPANS && !spans_hold(spans, start))
		*APPEND(spans->all, spans->count) = function_from(code, start);
}

static void add_targets(struct spans *spans, const struct code_reader *code, struct span function,
			uint64_t entry)
{
	uint64_t end = MIN(function.end, function.start + MAX_READ_BYTES);
	struct instruction at;

	for (uint64_t next = function.start; next < end && code_decode(code, next, &at);
	     next += at.length)
		if ((at.flow == FLOW_JUMP || at.flow == FLOW_BRANCH) &&
		    !span_holds(function, at.target) &&
		    at.target - entry + NEARBY_BYTES < 2 * NEARBY_BYTES)
			jump_targets_add(spans, code, at.target);
}

void jump_targets_add_nearby(struct spans *spans, const struct code_reader *code,
			     struct span function)
{
	size_t first = spans->count;

	add_targets(spans, code, function, function.start);
	for (size_t i = first; i < spans->count; i++)
		add_targets(spans, code, spans->all[i], function.start);
}
