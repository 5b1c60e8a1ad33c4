/* The sites inside a function where its result is known, found by following values through its
 * flow graph. A value is followed only from register to register. */
#include "user/base/memory.h"
#include "user/binary/sites.h"

/* What holds just before an instruction, on every path through it. */
struct facts {
	uint32_t size, zero; /* the registers that hold the size argument, and 0 */
	uint32_t result;     /* those that hold what will be returned */
	bool eligible;	     /* to be a result site */
	bool before;	     /* a path gets here without having passed a result site */
	bool after;	     /* and with */
	bool leads_to_clash; /* where both hold, so that some call would be seen twice */
	bool needs_size;     /* for a result site that it leads to */
	bool notes_size;     /* it could, if that is needed */
};

struct analysis {
	const struct code_reader *code;
	struct span function;
	struct flow_graph graph;
	struct facts *facts;
};

/* Follows one edge of the graph, and returns whether it changed any facts. */
typedef bool edge_rule(const struct instruction *from_instruction, struct facts *from,
		       struct facts *to);

/* Paths that never return do not count. */
static void settle(struct analysis *analysis, edge_rule *rule)
{
	const struct flow_node *nodes = analysis->graph.nodes;

	for (bool changed = true; changed;) {
		changed = false;
		for (uint32_t i = 0; i < analysis->graph.count; i++) {
			for (int way = 0; way < 2; way++) {
				uint32_t next = nodes[i].next[way];

				if (next != NO_NODE && nodes[next].can_return)
					changed |= rule(&nodes[i].instruction, &analysis->facts[i],
							&analysis->facts[next]);
			}
		}
	}
}

static bool narrow(uint32_t *registers, uint32_t at_most)
{
	bool changed = *registers & ~at_most;

	*registers &= at_most;
	return changed;
}

static bool raise_if(bool *flag, bool condition)
{
	bool changed = condition && !*flag;

	*flag |= condition;
	return changed;
}

static bool follow_values(const struct instruction *at, struct facts *from, struct facts *to)
{
	uint32_t cleared = register_set(at->zeroes);
	bool changed =
		narrow(&to->size, registers_across(at, from->size, at->copy_from, at->copy_to));

	changed |= narrow(&to->zero,
			  registers_across(at, from->zero, at->copy_from, at->copy_to) | cleared);
	changed |=
		narrow(&from->result, registers_across(at, to->result, at->copy_to, at->copy_from));
	return changed;
}

static bool is_result_site(const struct facts *facts)
{
	return facts->before && facts->eligible;
}

static bool follow_progress(const struct instruction *at, struct facts *from, struct facts *to)
{
	bool changed = raise_if(&to->before, from->before && !from->eligible);

	return raise_if(&to->after, from->after || is_result_site(from)) || changed;
}

static bool look_back_from_clash(const struct instruction *at, struct facts *from, struct facts *to)
{
	return raise_if(&from->leads_to_clash, to->leads_to_clash || (to->before && to->after));
}

static bool has_usable_rule(const struct analysis *analysis, const struct instruction *at)
{
	union rule rule = cfi_stated_rule(analysis->code->cfi, at->address);

	return (rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP) &&
	       rule.cfa_offset == (int16_t)rule.cfa_offset;
}

/* Takes the earliest places that will do. Each round rules some out; the returns always do. */
static void choose_result_sites(struct analysis *analysis)
{
	const struct flow_graph *graph = &analysis->graph;
	struct facts *facts = analysis->facts;

	for (uint32_t i = 0; i < graph->count; i++) {
		const struct instruction *at = &graph->nodes[i].instruction;

		facts[i].eligible = at->flow == FLOW_RETURN ||
				    (at->emulated && at->flow != FLOW_CALL && facts[i].result &&
				     has_usable_rule(analysis, at));
	}
	for (bool clash = true; clash;) {
		for (uint32_t i = 0; i < graph->count; i++)
			facts[i].before = facts[i].after = facts[i].leads_to_clash = false;
		facts->before = true;
		settle(analysis, follow_progress);
		settle(analysis, look_back_from_clash);
		clash = false;
		for (uint32_t i = 0; i < graph->count; i++) {
			if (is_result_site(&facts[i]) && facts[i].leads_to_clash) {
				facts[i].eligible = false;
				clash = true;
			}
		}
	}
}

static bool analyse(struct analysis *analysis, enum site_register size)
{
	const uint32_t any = ALL_REGISTERS & ~REGISTER_BIT(REGISTER_SP);
	const struct flow_graph *graph = &analysis->graph;

	if (!flow_graph_build(&analysis->graph, analysis->code, analysis->function.start) ||
	    !graph->nodes->can_return)
		return false;
	analysis->facts = NEW_ARRAY(struct facts, graph->count);
	for (uint32_t i = 0; i < graph->count; i++) {
		const struct instruction *at = &graph->nodes[i].instruction;

		if (at->flow == FLOW_RETURN && !has_usable_rule(analysis, at))
			return false;
		analysis->facts[i] = (struct facts){
			.size = i ? any : register_set(size),
			.zero = i ? any : 0,
			.result = at->flow == FLOW_RETURN ? REGISTER_BIT(RESULT_REGISTER) : any,
		};
	}
	settle(analysis, follow_values);
	/* Code outside the function may be entered from elsewhere, with other values. */
	for (uint32_t i = 0; i < graph->count; i++)
		if (!span_holds(analysis->function, graph->nodes[i].instruction.address))
			analysis->facts[i].size = 0;
	choose_result_sites(analysis);
	return true;
}

static void analysis_deinit(struct analysis *analysis)
{
	flow_graph_deinit(&analysis->graph);
	free(analysis->facts);
}

static void add_site(struct sites *sites, const struct analysis *analysis, uint32_t node,
		     enum site_kind kind)
{
	const struct instruction *at = &analysis->graph.nodes[node].instruction;
	const struct facts *facts = &analysis->facts[node];
	union rule rule = cfi_stated_rule(analysis->code->cfi, at->address);

	sites_add(
		sites, analysis->code, at->address,
		(union site_shape){ {
			.role = ENTRY_ALLOCATE,
			.kind = kind,
			.stepped = !at->emulated,
			.cfa_from_fp = rule.kind == RULE_FROM_FP,
			.size = any_register(facts->size),
			.pointer = kind == SITE_RESULT ? any_register(facts->result) : NO_REGISTER,
			.cfa_offset = (int16_t)rule.cfa_offset,
			.fp_offset = rule.fp_offset,
		} });
}

static bool look_back_for_size(const struct instruction *at, struct facts *from, struct facts *to)
{
	return raise_if(&from->needs_size, to->needs_size && !to->notes_size);
}

/* False if a successful call could need a step, or get to its result with its size unknown. */
static bool choose_size_sites(struct analysis *analysis)
{
	const struct flow_graph *graph = &analysis->graph;

	for (uint32_t i = 0; i < graph->count; i++) {
		const struct instruction *at = &graph->nodes[i].instruction;
		struct facts *facts = &analysis->facts[i];

		if (!is_result_site(facts)) {
			facts->notes_size =
				at->emulated && facts->size && has_usable_rule(analysis, at);
		} else if (!(facts->result & facts->zero)) {
			facts->needs_size = !facts->size;
			if (!at->emulated)
				return false;
		}
	}
	settle(analysis, look_back_for_size);
	return !analysis->facts->needs_size || analysis->facts->notes_size;
}

static void add_sites(struct sites *sites, const struct analysis *analysis)
{
	for (uint32_t i = 0; i < analysis->graph.count; i++) {
		const struct flow_node *node = &analysis->graph.nodes[i];
		const struct facts *facts = &analysis->facts[i];

		if (node->guessed_final)
			sites_add(sites, analysis->code,
				  node->instruction.address + node->instruction.length,
				  (union site_shape){ { .kind = SITE_TRIPWIRE, .stepped = true } });
		else if (is_result_site(facts))
			add_site(sites, analysis, i, SITE_RESULT);
		else if (facts->needs_size && facts->notes_size)
			add_site(sites, analysis, i, SITE_ARGUMENTS);
	}
}

bool sites_add_single_trap(struct sites *sites, const struct code_reader *code,
			   struct span function, enum site_register size)
{
	struct analysis analysis = { .code = code, .function = function };
	bool found = analyse(&analysis, size) && choose_size_sites(&analysis);

	if (found)
		add_sites(sites, &analysis);
	analysis_deinit(&analysis);
	return found;
}

bool sites_add_results(struct sites *sites, const struct code_reader *code, struct span function)
{
	struct analysis analysis = { .code = code, .function = function };
	bool found = analyse(&analysis, NO_REGISTER);

	if (found)
		add_sites(sites, &analysis);
	analysis_deinit(&analysis);
	return found;
}
