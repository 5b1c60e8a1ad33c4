#include "user/probes/result_sites.h"

#include "user/base/memory.h"

/* What holds just before an instruction, on every path through it. */
struct facts {
	uint32_t size, zero; /* the registers that hold the size argument, and 0 */
	uint32_t result;     /* those that hold what will be returned */
	bool may_probe;
	bool eligible;	     /* to be a result site */
	bool before;	     /* a path gets here without having passed a result site */
	bool after;	     /* and with */
	bool leads_to_clash; /* to a place where both hold, so that some call would be seen twice */
	bool needs_size;     /* for a result site that it leads to */
	bool notes_size;     /* it could, if that is needed */
};

struct analysis {
	const struct allocating_function *function;
	const struct flow_node *nodes;
	uint32_t count;
	struct facts *facts;
};

/* Follows one edge of the graph, and returns whether it changed any facts. */
typedef bool edge_rule(const struct instruction *from_instruction, struct facts *from,
		       struct facts *to);

/* Paths that never end do not count. Some facts flow forwards and some back, so the sweeps go each
 * way in turn. */
static void settle(struct analysis *analysis, edge_rule *rule)
{
	const struct flow_node *nodes = analysis->nodes;

	for (bool changed = true, backwards = false; changed; backwards = !backwards) {
		changed = false;
		for (uint32_t step = 0; step < analysis->count; step++) {
			uint32_t i = backwards ? analysis->count - 1 - step : step;

			for (int way = 0; way < 2; way++) {
				uint32_t next = nodes[i].next[way];

				if (next != NO_NODE && nodes[next].can_exit)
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

/* Whether a call that gets to NODE is certain to return NULL, and has done nothing that counts. */
static bool has_failed(const struct analysis *analysis, uint32_t node)
{
	const struct flow_node *at = &analysis->nodes[node];
	const struct facts *facts = analysis->facts;

	return analysis->function->shape.role == ENTRY_ALLOCATE &&
	       (facts[node].result & facts[node].zero ||
		(at->instruction.zeroes &&
		 facts[at->next[0]].result & register_set(at->instruction.zeroes)));
}

/* Whether control can get from FROM to TO without making a call. */
static bool leads_to(const struct analysis *analysis, uint32_t from, uint32_t to)
{
	SCOPED bool *seen = NEW_ARRAY(bool, analysis->count);
	SCOPED uint32_t *queue = NEW_ARRAY(uint32_t, analysis->count + 1);
	uint32_t length = 0;

	queue[length++] = from;
	for (uint32_t i = 0; i < length; i++) {
		const struct flow_node *node = &analysis->nodes[queue[i]];

		for (int way = 0; way < 2 && node->instruction.flow != FLOW_CALL; way++)
			if (node->next[way] != NO_NODE && raise_if(&seen[node->next[way]], true))
				queue[length++] = node->next[way];
	}
	return seen[to];
}

/* A site for one outcome of a branch traps for the other outcome too. So it is used only where
 * there is no other site before the return instruction, and never in a tight loop. */
static bool is_last_chance(const struct analysis *analysis, uint32_t way)
{
	uint32_t at = analysis->nodes[way].next[0];

	for (uint32_t steps = 0; at != NO_NODE && !analysis->nodes[at].exit; steps++) {
		if (analysis->nodes[at].instruction.flow != FLOW_ON || steps == analysis->count)
			return false;
		at = analysis->nodes[at].next[0];
	}

	uint32_t branch = flow_graph_predecessor(analysis->function->graph, way);

	return at != NO_NODE && !analysis->nodes[at].instruction.emulated &&
	       !leads_to(analysis, branch, branch);
}

static bool is_eligible(const struct analysis *analysis, uint32_t index)
{
	const struct flow_node *node = &analysis->nodes[index];
	const struct facts *facts = &analysis->facts[index];
	enum entry_role role = analysis->function->shape.role;

	if (node->exit)
		return true;
	/* These have work left to do, in memory, when their result is in a register. */
	if (role == ENTRY_ALLOCATE_INTO || role == ENTRY_DUPLICATE || !node->can_exit)
		return false;
	return has_failed(analysis, index) ||
	       (facts->may_probe && node->instruction.emulated &&
		node->instruction.flow != FLOW_CALL && facts->result &&
		(!node->only_if || is_last_chance(analysis, index)));
}

/* Takes the earliest places that will do. Each round rules some out; the exits always do. */
static void choose_result_sites(struct analysis *analysis)
{
	struct facts *facts = analysis->facts;

	for (uint32_t i = 0; i < analysis->count; i++)
		facts[i].eligible = is_eligible(analysis, i);
	for (bool clash = true; clash;) {
		for (uint32_t i = 0; i < analysis->count; i++)
			facts[i].before = facts[i].after = facts[i].leads_to_clash = false;
		facts->before = true;
		settle(analysis, follow_progress);
		settle(analysis, look_back_from_clash);
		clash = false;
		for (uint32_t i = 0; i < analysis->count; i++) {
			if (is_result_site(&facts[i]) && facts[i].leads_to_clash) {
				facts[i].eligible = false;
				clash = true;
			}
		}
	}
}

static uint32_t result_at(enum flow_exit exit)
{
	if (exit == EXIT_RETURN)
		return REGISTER_BIT(RESULT_REGISTER);
	return exit == EXIT_TO_COPIER ? REGISTER_BIT(argument_register(1)) : 0;
}

/* SIZE is where the size is to be followed from. No site is put in the span KEEP_CLEAR. */
static struct analysis analyse(const struct allocating_function *function, enum site_register size,
			       struct span keep_clear)
{
	const uint32_t any = ALL_REGISTERS & ~REGISTER_BIT(REGISTER_SP);
	const struct flow_graph *graph = function->graph;
	const struct debugger_stops stops = debugger_stops_of(function->code, function->span.start);
	struct analysis analysis = { function, graph->nodes, graph->count,
				     NEW_ARRAY(struct facts, graph->count) };

	for (uint32_t i = 0; i < graph->count; i++) {
		const struct flow_node *node = &graph->nodes[i];
		uint64_t address = node->instruction.address;

		analysis.facts[i] = (struct facts){
			.size = i ? any : register_set(size),
			.zero = i ? any : 0,
			.result = node->exit ? result_at(node->exit) : any,
			.may_probe = site_can_hold(node->rule) && !node->is_critical &&
				     !span_holds(keep_clear, address) &&
				     !debugger_stops_at(&stops, address),
		};
	}
	if (graph->has_switch) {
		for (uint32_t i = 0; i < graph->count; i++)
			analysis.facts[i] =
				(struct facts){ .result = result_at(graph->nodes[i].exit),
						.before = true,
						.eligible = graph->nodes[i].exit };
		return analysis;
	}
	settle(&analysis, follow_values);
	/* Code outside the function may be entered from elsewhere, with other values. */
	for (uint32_t i = 0; i < graph->count; i++)
		if (!span_holds(function->span, graph->nodes[i].instruction.address))
			analysis.facts[i].size = 0;
	choose_result_sites(&analysis);
	return analysis;
}

/* Whether NODE is where a call's result is to be read. */
static bool reads_result(const struct analysis *analysis, uint32_t node)
{
	return is_result_site(&analysis->facts[node]) && analysis->facts[node].result &&
	       !has_failed(analysis, node);
}

static void add_site(struct sites *sites, const struct analysis *analysis, uint32_t index,
		     enum site_kind kind)
{
	const struct flow_node *node = &analysis->nodes[index];
	const struct facts *facts = &analysis->facts[index];

	sites_add(
		sites, analysis->function->code, &node->instruction, node->rule,
		(union site_shape){ {
			.role = ENTRY_ALLOCATE,
			.kind = kind,
			.size = any_register(facts->size),
			.pointer = kind == SITE_RESULT ? any_register(facts->result) : NO_REGISTER,
			.condition = node->only_if,
		} });
}

static void add_sites(struct sites *sites, const struct analysis *analysis)
{
	for (uint32_t i = 0; i < analysis->count; i++) {
		const struct flow_node *node = &analysis->nodes[i];
		const struct facts *facts = &analysis->facts[i];
		const struct instruction next = { .address = node->instruction.address +
							     node->instruction.length };

		if (node->guessed_final)
			sites_add(sites, analysis->function->code, &next, node->rule,
				  (union site_shape){ { .kind = SITE_UNTRACED } });
		else if (node->exit == EXIT_ELSEWHERE)
			add_site(sites, analysis, i, SITE_TAIL_CALL);
		else if (reads_result(analysis, i))
			add_site(sites, analysis, i, SITE_RESULT);
		else if (facts->needs_size && facts->notes_size)
			add_site(sites, analysis, i, SITE_ENTRY);
	}
}

static bool look_back_for_size(const struct instruction *at, struct facts *from, struct facts *to)
{
	return raise_if(&from->needs_size, to->needs_size && !to->notes_size);
}

/* False if a call could get to its end with its size unknown, or if no path would do with one trap.
 */
static bool choose_size_sites(struct analysis *analysis)
{
	bool saves_a_trap = false;

	for (uint32_t i = 0; i < analysis->count; i++) {
		const struct flow_node *node = &analysis->nodes[i];
		struct facts *facts = &analysis->facts[i];

		if (reads_result(analysis, i)) {
			facts->needs_size = !facts->size;
			saves_a_trap |= facts->size;
		} else if (node->exit == EXIT_ELSEWHERE) {
			facts->needs_size = true;
		} else {
			facts->notes_size = facts->may_probe && node->instruction.emulated &&
					    facts->size && !node->only_if;
		}
	}
	settle(analysis, look_back_for_size);
	return saves_a_trap && !analysis->facts->needs_size;
}

/* Whether each exit that needs a site can have one, outside the span TAKEN. */
static bool can_probe_exits(const struct analysis *analysis, struct span taken)
{
	for (uint32_t i = 0; i < analysis->count; i++) {
		const struct instruction *at = &analysis->nodes[i].instruction;

		if (reads_result(analysis, i) && span_holds(taken, at->address))
			return false;
		if ((reads_result(analysis, i) || analysis->nodes[i].exit == EXIT_ELSEWHERE) &&
		    !at->can_probe)
			return false;
	}
	return true;
}

bool sites_add_single_trap(struct sites *sites, const struct allocating_function *function)
{
	const struct span nothing = { 0 };
	struct analysis analysis = analyse(function, function->shape.size, nothing);
	bool found = choose_size_sites(&analysis) && can_probe_exits(&analysis, nothing);

	if (found)
		add_sites(sites, &analysis);
	free(analysis.facts);
	return found;
}

bool sites_add_results(struct sites *sites, const struct allocating_function *function,
		       uint64_t entered)
{
	const struct span up_to_entry_site = { function->span.start, entered + 1 };
	struct analysis analysis = analyse(function, NO_REGISTER, up_to_entry_site);
	bool found = can_probe_exits(&analysis, up_to_entry_site);

	if (found)
		add_sites(sites, &analysis);
	free(analysis.facts);
	return found;
}
