#include "user/probes/flow_graph.h"

#include "user/base/memory.h"
#include "user/base/text.h"
#include "user/binary/function_bounds.h"

#include <string.h>

#define MAX_NODES 8192
#define MAX_COPIERS 16

/* The functions that fail an allocator's assertions are short, and call little. */
#define MAX_CALLEE_NODES 96
#define MAX_CALLEE_DEPTH 2

/* Hostile code could keep the reading busy for hours. Real allocators need a tenth of this. */
#define MAX_INSTRUCTIONS_PER_FILE 1000000

#define REMEMBERED_CALLEES 1021

struct flow_memory {
	size_t instructions_read;
	struct callee {
		uint64_t address;
		bool may_return;
	} callees[MAX_CALLEE_DEPTH][REMEMBERED_CALLEES];
};

struct builder {
	struct flow_graph *graph;
	const struct code_reader *code;
	const struct flow_bounds *bounds;
	int depth; /* of calls, from the function that was asked for */
};

static bool build(const struct builder *builder, uint64_t entry);

static bool is_copier(const char *name)
{
	return is_among(name, (const char *[]){ "memset", "memcpy", "memmove", NULL });
}

void flow_bounds_init(struct flow_bounds *bounds, const struct code_reader *code)
{
	*bounds = (struct flow_bounds){ .critical = critical_sections_read(code->elf) };
	bounds->memory = NEW(struct flow_memory);
	for_each_symbol(at, code->elf)
		if (is_copier(at.symbol.name) && bounds->copiers.count < MAX_COPIERS)
			*APPEND(bounds->copiers.all, bounds->copiers.count) =
				(struct span){ at.symbol.address, at.symbol.address + 1 };
}

void flow_bounds_deinit(struct flow_bounds *bounds)
{
	free(bounds->memory);
	free(bounds->entries.all);
	free(bounds->copiers.all);
	free(bounds->critical.all);
}

static bool read_instruction(const struct builder *builder, uint64_t address,
			     struct instruction *at)
{
	return builder->bounds->memory->instructions_read++ < MAX_INSTRUCTIONS_PER_FILE &&
	       code_decode(builder->code, address, at);
}

/* Errs towards yes, which only adds paths that are never taken. */
static bool call_may_return(const struct builder *builder, const struct instruction *call)
{
	union rule before = cfi_stated_rule(builder->code->cfi, call->address);
	union rule after = cfi_stated_rule(builder->code->cfi, call->address + call->length);
	SCOPED_GRAPH struct flow_graph callee = { 0 };

	/* What follows is another function, or another part of this one. */
	if (before.word && (before.kind != after.kind || before.cfa_offset != after.cfa_offset))
		return false;
	if (builder->depth == MAX_CALLEE_DEPTH)
		return true;

	struct destination destination = code_destination(builder->code, call);
	const struct builder inner = { &callee, builder->code, builder->bounds,
				       builder->depth + 1 };

	if (is_known_never_to_return(destination.name))
		return false;
	if (!destination.address || destination.is_ifunc)
		return true;

	struct callee *known =
		&builder->bounds->memory
			 ->callees[builder->depth][destination.address % REMEMBERED_CALLEES];

	if (known->address != destination.address) {
		known->may_return = !build(&inner, destination.address) || callee.nodes->can_exit;
		known->address = destination.address;
	}
	return known->may_return;
}

/* glibc fails an assertion through a printf-like function that returns or not as an argument says.
 * Such a call is known by the cleared register before it, and the padding after it. */
static bool looks_final(const struct builder *builder, const struct instruction *call)
{
	const struct flow_graph *graph = builder->graph;
	const uint64_t arguments_bytes = 32;
	struct instruction next;

	if (builder->depth || !builder->bounds->has_assertions ||
	    !code_decode(builder->code, call->address + call->length, &next) || !next.is_padding ||
	    !next.can_probe)
		return false;
	for (const struct flow_node *node = graph->nodes; node < graph->nodes + graph->count;
	     node++)
		if (node->instruction.zeroes == VARIADIC_COUNT_REGISTER &&
		    call->address - node->instruction.address < arguments_bytes)
			return true;
	return false;
}

static uint32_t add_node(struct flow_graph *graph, uint64_t address, struct frame_layout layout)
{
	*APPEND(graph->nodes, graph->count) = (struct flow_node){
		.instruction.address = address,
		.next = { NO_NODE, NO_NODE },
		.layout = layout,
	};
	return graph->count - 1;
}

/* Adds a node, not yet decoded, if there is none for the instruction at ADDRESS. */
static uint32_t node_at(struct flow_graph *graph, uint64_t address, struct frame_layout layout)
{
	for (uint32_t i = 0; i < graph->count; i++)
		if (graph->nodes[i].instruction.address == address && !graph->nodes[i].only_if)
			return i;
	return add_node(graph, address, layout);
}

static void link_to(struct flow_graph *graph, uint32_t from, uint64_t address)
{
	struct frame_layout after =
		frame_layout_after(graph->nodes[from].layout, &graph->nodes[from].instruction);
	uint32_t to = node_at(graph, address, after);

	graph->nodes[from].next[graph->nodes[from].next[0] != NO_NODE] = to;
}

/* Returns the node for the way out of BRANCH that is taken under CONDITION. */
static uint32_t add_way(struct flow_graph *graph, uint32_t branch, uint8_t condition)
{
	const struct flow_node from = graph->nodes[branch];
	uint32_t way = add_node(graph, from.instruction.address, from.layout);

	graph->nodes[way].instruction = from.instruction;
	graph->nodes[way].instruction.flow = FLOW_ON;
	graph->nodes[way].rule = from.rule;
	graph->nodes[way].is_critical = from.is_critical;
	graph->nodes[way].only_if = condition;
	graph->nodes[branch].next[from.next[0] != NO_NODE] = way;
	return way;
}

static bool has_left_frame(const struct flow_node *node)
{
	return node->rule.kind == RULE_FROM_SP && node->rule.cfa_offset == RULE_AT_ENTRY.cfa_offset;
}

/* NODE takes a jump: it is one, or the way out of a branch to its target. */
static void follow_jump(const struct builder *builder, uint32_t index)
{
	struct flow_node *node = &builder->graph->nodes[index];

	if (!has_left_frame(node) && !node->instruction.source_address) {
		link_to(builder->graph, index, node->instruction.target);
		return;
	}

	struct destination to = code_destination(builder->code, &node->instruction);

	if (is_copier(to.name) || spans_hold(&builder->bounds->copiers, to.address))
		node->exit = EXIT_TO_COPIER;
	else if (!to.address || to.is_ifunc)
		node->exit = is_known_never_to_return(to.name) ? EXIT_NONE : EXIT_ELSEWHERE;
	else if (spans_hold(&builder->bounds->entries, to.address))
		node->exit = EXIT_TO_ENTRY;
	else
		link_to(builder->graph, index, to.address);
}

uint32_t flow_graph_predecessor(const struct flow_graph *graph, uint32_t node)
{
	uint32_t found = NO_NODE;

	for (uint32_t i = 0; i < graph->count; i++) {
		if (graph->nodes[i].next[0] != node && graph->nodes[i].next[1] != node)
			continue;
		if (found != NO_NODE)
			return NO_NODE;
		found = i;
	}
	return found;
}

/* Position-independent code adds an offset from a table to that table's address. */
static bool jumps_to_a_sum(const struct flow_graph *graph, uint32_t jump)
{
	uint32_t target = register_set(graph->nodes[jump].instruction.goes_to);
	uint32_t at = flow_graph_predecessor(graph, jump);

	while (at < jump && !(graph->nodes[at].instruction.writes & target))
		at = flow_graph_predecessor(graph, jump = at);
	return at < jump && graph->nodes[at].instruction.adds;
}

/* The table is not read, as nothing says how long it is. Any instruction of the function is taken
 * to be a case of the switch. */
static bool add_cases(const struct builder *builder, uint32_t jump)
{
	const struct flow_node node = builder->graph->nodes[jump];
	struct span function = function_around(builder->code, node.instruction.address);
	bool has_cfi = cfi_stated_rule(builder->code->cfi, node.instruction.address).word;
	bool is_reached = true;
	struct instruction at;

	builder->graph->has_switch = true;
	for (uint64_t next = function.start; next < function.end; next += at.length) {
		if (has_cfi && !cfi_stated_rule(builder->code->cfi, next).word)
			break;
		if (!read_instruction(builder, next, &at) || builder->graph->count >= MAX_NODES)
			return false;
		if (!is_reached && !at.is_padding)
			node_at(builder->graph, next, node.layout);
		is_reached = at.flow == FLOW_BRANCH ||
			     (at.flow == FLOW_ON && (is_reached || !at.is_padding));
	}
	return function.end;
}

static bool follow_computed_jump(const struct builder *builder, uint32_t index)
{
	struct flow_node *node = &builder->graph->nodes[index];
	bool is_switch = !has_left_frame(node) || jumps_to_a_sum(builder->graph, index);

	/* A jump through an array, from a function with no frame, could be either. */
	if (!is_switch)
		node->exit = EXIT_ELSEWHERE;
	if (!is_switch && !node->instruction.is_indexed)
		return true;
	node->can_exit = true;
	return !builder->depth && add_cases(builder, index);
}

static bool expand(const struct builder *builder, uint32_t index)
{
	struct flow_graph *graph = builder->graph;
	struct flow_node *node = &graph->nodes[index];
	struct instruction at;

	if (node->only_if)
		return true;
	if (!read_instruction(builder, node->instruction.address, &at))
		return false;

	union rule stated = cfi_stated_rule(builder->code->cfi, at.address);
	uint64_t next = at.address + at.length;
	const struct critical_section *critical =
		critical_section_at(&builder->bounds->critical, at.address);

	node->instruction = at;
	node->is_critical = critical;
	node->rule = stated.word ? stated : frame_layout_rule(node->layout);
	switch (at.flow) {
	case FLOW_ON:
		link_to(graph, index, next);
		if (critical)
			link_to(graph, index, critical->abort_handler);
		return true;
	case FLOW_BRANCH:
		if (at.condition) {
			link_to(graph, add_way(graph, index, at.condition ^ SITE_NOT), next);
			follow_jump(builder, add_way(graph, index, at.condition));
		} else {
			link_to(graph, index, next);
			link_to(graph, index, at.target);
		}
		return true;
	case FLOW_JUMP:
	case FLOW_JUMP_THROUGH:
		follow_jump(builder, index);
		return true;
	case FLOW_CALL:
		if (call_may_return(builder, &at) &&
		    !(node->guessed_final = looks_final(builder, &at)))
			link_to(graph, index, next);
		return true;
	case FLOW_RETURN:
		/* Whatever led here, the return address is on top of the stack. */
		node->rule = RULE_AT_ENTRY;
		node->exit = EXIT_RETURN;
		return true;
	case FLOW_HALT:
		return true;
	default:
		return at.is_computed_jump && follow_computed_jump(builder, index);
	}
}

/* Two paths that disagree about a frame cannot both be real: one has run on from a call that never
 * returns. Without call frame information, which one cannot be told. */
static bool are_layouts_consistent(const struct builder *builder)
{
	const struct flow_graph *graph = builder->graph;

	for (const struct flow_node *node = graph->nodes; node < graph->nodes + graph->count;
	     node++) {
		struct frame_layout after = frame_layout_after(node->layout, &node->instruction);

		for (int way = 0; way < 2 && node->next[way] != NO_NODE; way++) {
			const struct flow_node *next = &graph->nodes[node->next[way]];

			if (frame_layout_rule(after).cfa_offset !=
				    frame_layout_rule(next->layout).cfa_offset &&
			    !cfi_stated_rule(builder->code->cfi, next->instruction.address).word)
				return false;
		}
	}
	return true;
}

static void mark_exiting(struct flow_graph *graph)
{
	for (bool changed = true; changed;) {
		changed = false;
		for (struct flow_node *node = graph->nodes + graph->count; node-- > graph->nodes;) {
			bool can_exit = node->exit;

			for (int way = 0; way < 2 && node->next[way] != NO_NODE; way++)
				can_exit |= graph->nodes[node->next[way]].can_exit;
			changed |= can_exit && !node->can_exit;
			node->can_exit |= can_exit;
		}
	}
}

static bool build(const struct builder *builder, uint64_t entry)
{
	struct flow_graph *graph = builder->graph;

	*graph = (struct flow_graph){ 0 };
	add_node(graph, entry, LAYOUT_AT_ENTRY);
	for (uint32_t i = 0; i < graph->count; i++)
		if (i == (builder->depth ? MAX_CALLEE_NODES : MAX_NODES) || !expand(builder, i))
			return false;
	mark_exiting(graph);
	return builder->depth || are_layouts_consistent(builder);
}

bool flow_graph_build(struct flow_graph *graph, const struct code_reader *code,
		      const struct flow_bounds *bounds, uint64_t entry)
{
	return build(&(struct builder){ graph, code, bounds, 0 }, entry);
}
