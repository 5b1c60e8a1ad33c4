#include "user/gate/padding.h"

#include "user/base/memory.h"

#define MAX_FUNCTION_BYTES MIB
#define LONGEST_INSTRUCTION 15
#define HOP_REACH 128
#define RUN_UP 256 /* for decoding to fall into step */
#define CODE_ALIGNMENT 16
#define LEAST_CODE_ALIGNMENT 8

static bool is_filler(const struct code_reader *code, const struct instruction *at)
{
	size_t length;

	return at->is_padding || *elf_file_code(code->elf, at->address, &length) == BREAKPOINT;
}

/* Filler up to the next aligned place. Beyond that, a function may itself begin with nops. */
static struct span filler_from(const struct code_reader *code, uint64_t start)
{
	struct span filler = { start, start };
	struct instruction at;

	while (filler.end < roundup(start, CODE_ALIGNMENT) && code_decode(code, filler.end, &at) &&
	       is_filler(code, &at))
		filler.end += at.length;
	return filler;
}

static void add_landing(struct surroundings *around, const struct instruction *at)
{
	if (at->flow == FLOW_BRANCH || at->flow == FLOW_JUMP || at->flow == FLOW_CALL)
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

		struct span padding = filler_from(code, next);

		if (never_runs(padding, &at, entry) && padding.end - next >= NEAR_JUMP_BYTES &&
		    padding.end % LEAST_CODE_ALIGNMENT == 0)
			*APPEND(around->paddings, around->padding_count) = padding;
	}
	return next;
}

/* Code cannot be read backwards. But some instruction begins in any fifteen bytes, so a place that
 * is reached from each of those is the start of one. Returns ENTRY if there is none before it. */
static uint64_t boundary_before(const struct code_reader *code, uint64_t entry)
{
	uint64_t from = entry - HOP_REACH - RUN_UP, found = 0;

	for (uint64_t start = from; start < from + LONGEST_INSTRUCTION; start++) {
		struct instruction at;
		uint64_t next = start;

		while (next < from + RUN_UP && code_decode(code, next, &at))
			next += at.length;
		if (next < from + RUN_UP)
			continue; /* that was no instruction */
		if (found && found != next)
			return entry;
		found = next;
	}
	return found ?: entry;
}

void surroundings_read(struct surroundings *around, const struct code_reader *code,
		       struct span function)
{
	uint64_t entry = function.start, end = MIN(function.end, entry + MAX_FUNCTION_BYTES);
	struct flow_graph graph;

	*around = (struct surroundings){ 0 };
	if (sweep(around, code, (struct span){ boundary_before(code, entry), entry }, entry) !=
	    entry)
		around->padding_count = around->landing_count = 0;
	around->is_decoded =
		sweep(around, code, (struct span){ entry, end }, entry) == function.end;
	sweep(around, code, (struct span){ end, entry + 2 * HOP_REACH }, entry);
	/* Its cold parts lie elsewhere, and jump back. */
	flow_graph_build(&graph, code, entry);
	for (uint32_t i = 0; i < graph.count; i++)
		add_landing(around, &graph.nodes[i].instruction);
	flow_graph_deinit(&graph);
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
