#include "user/gate/padding.h"

#include "user/arch/gate_abi.h"
#include "user/base/memory.h"

#define MAX_FUNCTION_BYTES MIB
#define MAX_OUTLYING_STEPS 2048
#define RUN_UP 256 /* for decoding to fall into step */
#define CODE_ALIGNMENT 16
#define LEAST_CODE_ALIGNMENT 8

static bool is_filler(const struct code_reader *code, const struct instruction *at)
{
	size_t length;

	return at->is_padding || *elf_file_code(code->elf, at->address, &length) == BREAKPOINT;
}

static struct span filler_between(const struct code_reader *code, uint64_t start, uint64_t end)
{
	struct span filler = { start, start };
	struct instruction at;

	while (filler.end < end && code_decode(code, filler.end, &at) && is_filler(code, &at))
		filler.end += at.length;
	return filler;
}

/* Returns the filler from START up to ENTRY, or else up to the next aligned address. Beyond that
 * address, a function may itself begin with instructions that do nothing. */
static struct span filler_from(const struct code_reader *code, uint64_t start, uint64_t entry)
{
	struct span filler = filler_between(code, start, entry);

	return filler.end == entry ? filler
				   : filler_between(code, start, roundup(start, CODE_ALIGNMENT));
}

static void add_landing(struct surroundings *around, const struct instruction *at)
{
	if (at->flow == FLOW_BRANCH || at->flow == FLOW_JUMP)
		*APPEND(around->landings, around->landing_count) = at->target;
}

/* A call that is the last thing in its function does not return. */
static bool never_runs(struct span padding, const struct instruction *before, uint64_t entry)
{
	return before->flow == FLOW_JUMP || before->flow == FLOW_JUMP_THROUGH ||
	       before->flow == FLOW_RETURN || (before->flow == FLOW_CALL && padding.end == entry);
}

/* Returns where it stopped. */
static uint64_t sweep(struct surroundings *around, const struct code_reader *code, struct span span,
		      uint64_t entry)
{
	struct instruction at;
	uint64_t next = span.start;

	while (next < span.end && code_decode(code, next, &at)) {
		next += at.length;
		add_landing(around, &at);
		if (at.flow == FLOW_ON)
			continue;

		struct span padding = filler_from(code, next, entry);

		if (never_runs(padding, &at, entry) && padding.end - next >= TRAMPOLINE_BYTES &&
		    padding.end % LEAST_CODE_ALIGNMENT == 0)
			*APPEND(around->paddings, around->padding_count) = padding;
	}
	return next;
}

/* Code cannot be read backwards. But some instruction begins in any fifteen bytes, so a place that
 * is reached from each of those is the start of one. Returns ENTRY if there is none before it. */
static uint64_t boundary_before(const struct code_reader *code, uint64_t entry)
{
	uint64_t from = entry - TRAMPOLINE_REACH - RUN_UP, found = 0;
	bool visited[RUN_UP] = { false };

	for (uint64_t first = 0; first < LONGEST_INSTRUCTION; first++) {
		struct instruction at;
		uint64_t next = first;

		for (; next < RUN_UP && !visited[next] && code_decode(code, from + next, &at);
		     next += at.length)
			visited[next] = true;
		if (next < RUN_UP)
			continue; /* it has joined an earlier run, or was no instruction */
		if (found && found != from + next)
			return entry;
		found = from + next;
	}
	return found ?: entry;
}

/* The rare paths of a function lie elsewhere, and jump back. Tail calls are read as if they were
 * such paths, which only adds landings. */
static void follow_outwards(struct surroundings *around, const struct code_reader *code,
			    struct span function, size_t first_landing)
{
	size_t steps = 0;

	for (size_t i = first_landing; i < around->landing_count && steps < MAX_OUTLYING_STEPS;
	     i++) {
		struct instruction at = { .flow = FLOW_ON };
		uint64_t next = around->landings[i];

		if (span_holds(function, next) ||
		    CONTAINS(around->landings + first_landing, i - first_landing, next))
			continue;
		while ((at.flow == FLOW_ON || at.flow == FLOW_BRANCH || at.flow == FLOW_CALL) &&
		       steps++ < MAX_OUTLYING_STEPS && code_decode(code, next, &at)) {
			add_landing(around, &at);
			next += at.length;
		}
	}
}

void surroundings_read(struct surroundings *around, const struct code_reader *code,
		       struct span function)
{
	uint64_t entry = function.start, end = MIN(function.end, entry + MAX_FUNCTION_BYTES);

	*around = (struct surroundings){ 0 };
	if (sweep(around, code, (struct span){ boundary_before(code, entry), entry }, entry) !=
	    entry)
		around->padding_count = around->landing_count = 0;

	size_t first_own = around->landing_count;

	around->is_decoded =
		sweep(around, code, (struct span){ entry, end }, entry) == function.end;
	follow_outwards(around, code, function, first_own);
	sweep(around, code, (struct span){ end, entry + 2 * TRAMPOLINE_REACH }, entry);
}

void surroundings_deinit(struct surroundings *around)
{
	free(around->landings);
	free(around->paddings);
}

bool surroundings_land_in(const struct surroundings *around, struct span span)
{
	for (size_t i = 0; i < around->landing_count; i++)
		if (span_holds(span, around->landings[i]))
			return true;
	return false;
}
