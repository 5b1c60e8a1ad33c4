#include "user/binary/flow_graph.h"

#include "user/base/memory.h"

#define MAX_NODES 4096

/* The functions that fail an allocator's assertions are short, and call little. */
#define MAX_CALLEE_NODES 64
#define MAX_CALLEE_DEPTH 2

static bool build(struct flow_graph *graph, const struct code_reader *code, uint64_t entry,
		  int depth);

bool code_decode(const struct code_reader *code, uint64_t address, struct instruction *instruction)
{
	size_t length;
	const uint8_t *bytes = elf_file_code(code->elf, address, &length);

	return bytes && x86_64_decode(bytes, length, address, instruction);
}

/* Errs towards yes, which only adds paths that are never taken. */
static bool call_may_return(const struct code_reader *code, const struct instruction *call,
			    int depth)
{
	union rule before = cfi_stated_rule(code->cfi, call->address);
	union rule after = cfi_stated_rule(code->cfi, call->address + call->length);
	struct flow_graph callee;

	/* What follows is another function, or another part of this one. */
	if (before.word && (before.kind != after.kind || before.cfa_offset != after.cfa_offset))
		return false;
	if (!call->target || depth == MAX_CALLEE_DEPTH)
		return true;

	bool returns = !build(&callee, code, call->target, depth + 1) || callee.nodes->can_return;

	flow_graph_deinit(&callee);
	return returns;
}

/* glibc fails an assertion through a printf-like function that returns or not as an argument says.
 * Such a call is known by the cleared register before it, and the padding after it. */
static bool looks_final(const struct flow_graph *graph, const struct code_reader *code,
			const struct instruction *call)
{
	const uint64_t arguments_bytes = 32;
	struct instruction next;

	if (!code_decode(code, call->address + call->length, &next) || !next.is_padding)
		return false;
	for (const struct flow_node *node = graph->nodes; node < graph->nodes + graph->count;
	     node++)
		if (node->instruction.zeroes == REGISTER_AX &&
		    call->address - node->instruction.address < arguments_bytes)
			return true;
	return false;
}

/* Adds a node, not yet decoded, if there is none for ADDRESS. */
static uint32_t node_at(struct flow_graph *graph, uint64_t address)
{
	for (uint32_t i = 0; i < graph->count; i++)
		if (graph->nodes[i].instruction.address == address)
			return i;
	*APPEND(graph->nodes, graph->count) =
		(struct flow_node){ { .address = address }, .next = { NO_NODE, NO_NODE } };
	return graph->count - 1;
}

static bool expand(struct flow_graph *graph, const struct code_reader *code, uint32_t index,
		   int depth)
{
	struct instruction at;
	uint32_t on = NO_NODE, away = NO_NODE;

	/* Without CFI this may not be code at all, and a probe in the wrong place does harm. */
	if (!code_decode(code, graph->nodes[index].instruction.address, &at) ||
	    at.flow == FLOW_UNKNOWN || !cfi_stated_rule(code->cfi, at.address).word)
		return false;
	if (at.flow == FLOW_JUMP_THROUGH &&
	    !(at.target = elf_file_slot_target(code->elf, at.target)))
		return false;

	bool comes_back = at.flow == FLOW_CALL && call_may_return(code, &at, depth);
	bool guessed_final = comes_back && !depth && looks_final(graph, code, &at);

	if (at.flow == FLOW_ON || at.flow == FLOW_BRANCH || (comes_back && !guessed_final))
		on = node_at(graph, at.address + at.length);
	if (at.flow == FLOW_BRANCH || at.flow == FLOW_JUMP || at.flow == FLOW_JUMP_THROUGH)
		away = node_at(graph, at.target);
	graph->nodes[index] =
		(struct flow_node){ at, { on, away }, at.flow == FLOW_RETURN, guessed_final };
	return true;
}

static void mark_returning(struct flow_graph *graph)
{
	for (bool changed = true; changed;) {
		changed = false;
		for (struct flow_node *node = graph->nodes + graph->count; node-- > graph->nodes;)
			for (int way = 0; way < 2; way++)
				if (!node->can_return && node->next[way] != NO_NODE &&
				    graph->nodes[node->next[way]].can_return)
					changed = node->can_return = true;
	}
}

static bool build(struct flow_graph *graph, const struct code_reader *code, uint64_t entry,
		  int depth)
{
	*graph = (struct flow_graph){ 0 };
	node_at(graph, entry);
	for (uint32_t i = 0; i < graph->count; i++)
		if (i == (depth ? MAX_CALLEE_NODES : MAX_NODES) || !expand(graph, code, i, depth))
			return false;
	mark_returning(graph);
	return true;
}

bool flow_graph_build(struct flow_graph *graph, const struct code_reader *code, uint64_t entry)
{
	return build(graph, code, entry, 0);
}

void flow_graph_deinit(struct flow_graph *graph)
{
	free(graph->nodes);
}
