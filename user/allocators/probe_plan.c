#include "user/allocators/probe_plan.h"

#include "user/base/memory.h"
#include "user/binary/function_bounds.h"
#include "user/probes/result_sites.h"

struct planner {
	struct allocator_probes *probes;
	const struct code_reader *code;
	struct flow_bounds bounds;
};

/* An entry that is only a jump has no instruction to probe but its first, where debuggers stop. The
 * function that it jumps to has the same arguments, and is probed in its place. */
static struct span working_part(const struct code_reader *code, struct span entry)
{
	uint64_t start = code_skip_jumps(code, entry.start);

	return start == entry.start && entry.end > start ? entry : function_from(code, start);
}

static struct flow_bounds bounds_of(const struct allocator_probes *probes,
				    const struct code_reader *code)
{
	struct flow_bounds bounds;

	flow_bounds_init(&bounds, code);
	bounds.has_assertions = probes->is_glibc;
	for (size_t i = 0; i < probes->function_count; i++) {
		uint64_t start = code_skip_jumps(code, probes->functions[i].span.start);

		*APPEND(bounds.entries.all, bounds.entries.count) =
			(struct span){ start, start + 1 };
	}
	return bounds;
}

static union site_shape shape_of(const struct entry *entry)
{
	return (union site_shape){ {
		.role = entry->role,
		.kind = SITE_ENTRY,
		.size = argument_register(entry->size),
		.count = argument_register(entry->count),
		.pointer = argument_register(entry->pointer),
	} };
}

/* Where the pointer that NODE jumps through is kept, if that is in a variable of the file or in one
 * that its offset table leads to. */
static void find_variable(const struct flow_graph *graph, uint32_t node,
			  struct tail_call *tail_call)
{
	const struct instruction *at = &graph->nodes[node].instruction;
	enum site_register wanted = at->goes_to ?: at->source_register;

	tail_call->loads = !at->goes_to;
	for (uint32_t steps = 0; wanted && steps < graph->count; steps++) {
		node = flow_graph_predecessor(graph, node);
		if (node == NO_NODE)
			return;
		at = &graph->nodes[node].instruction;
		if (!(at->writes & register_set(wanted)))
			continue;
		tail_call->loads += at->loads == wanted;
		wanted = at->copy_to == wanted ? at->copy_from : at->source_register;
	}
	tail_call->variable = at->source_address;
}

static void add_tail_calls(const struct planner *planner, const struct flow_graph *graph,
			   enum entry_role role)
{
	struct allocator_probes *probes = planner->probes;

	for (uint32_t i = 0; i < graph->count; i++) {
		const struct instruction *at = &graph->nodes[i].instruction;
		struct tail_call tail_call = { .role = role };
		struct instruction first;

		if (graph->nodes[i].exit != EXIT_ELSEWHERE)
			continue;

		const char *name = code_destination(planner->code, at).name;

		if (name)
			tail_call.name = xstrdup(name);
		else
			find_variable(graph, i, &tail_call);
		if (code_decode_first(planner->code, graph->nodes->instruction.address, &first) &&
		    first.address == at->address)
			tail_call.forwarder = (struct span){ graph->nodes->instruction.address,
							     at->address + at->length };
		*APPEND(probes->tail_calls, probes->tail_call_count) = tail_call;
	}
}

static void add_allocating_code(struct allocator_probes *probes,
				const struct allocating_function *function)
{
	*APPEND(probes->entry_code.all, probes->entry_code.count) = function->span;
	for (uint32_t i = 0; i < function->graph->count; i++) {
		const struct instruction *at = &function->graph->nodes[i].instruction;

		if (at->flow == FLOW_CALL && !span_holds(function->span, at->address) &&
		    !spans_hold(&probes->shared_calls, at->address))
			*APPEND(probes->shared_calls.all, probes->shared_calls.count) =
				(struct span){ at->address, at->address + at->length };
	}
}

static bool add_two_traps(struct sites *sites, const struct allocating_function *function)
{
	size_t before = sites->count;
	uint64_t entered = sites_add_entry(sites, function->code, function->span, function->shape);

	if (entered && sites_add_results(sites, function, entered))
		return true;
	sites->count = before;
	return false;
}

static bool add_allocating(struct allocator_probes *probes,
			   const struct allocating_function *function)
{
	bool takes_only_a_size = function->shape.role == ENTRY_ALLOCATE && !function->shape.count;

	if (!function->graph->nodes->can_exit || !add_two_traps(&probes->plain, function))
		return false;
	if (!takes_only_a_size || !sites_add_single_trap(&probes->tuned, function))
		add_two_traps(&probes->tuned, function);
	add_allocating_code(probes, function);
	return true;
}

/* A release is reported as it begins, so its exits matter only if it is nothing but one. */
static bool is_only_a_jump(const struct code_reader *code, uint64_t start)
{
	struct instruction first;

	return code_decode_first(code, start, &first) &&
	       (first.flow == FLOW_JUMP || first.flow == FLOW_JUMP_THROUGH);
}

static void add_function(const struct planner *planner, const struct entry *entry, struct span span)
{
	struct allocator_probes *probes = planner->probes;
	SCOPED_GRAPH struct flow_graph graph = { 0 };
	const struct allocating_function function = { planner->code, &graph, span,
						      shape_of(entry) };
	bool is_release = entry->role == ENTRY_RELEASE;
	bool is_followed = (!is_release || is_only_a_jump(planner->code, span.start)) &&
			   flow_graph_build(&graph, planner->code, &planner->bounds, span.start);

	if (is_release) {
		if (!sites_add_entry(&probes->plain, planner->code, span, function.shape) ||
		    !sites_add_entry(&probes->tuned, planner->code, span, function.shape))
			probes->unprobed = entry->name;
	} else if (!is_followed || !add_allocating(probes, &function)) {
		probes->unprobed = entry->name;
		is_followed = false;
	}
	if (is_followed)
		add_tail_calls(planner, &graph, entry->role);
}

/* Of entries that lead to the same code, only one is probed: the one that begins there, or else the
 * first.
 */
static bool is_covered_by_another(const struct planner *planner, size_t index)
{
	const struct allocator_function *functions = planner->probes->functions;
	const struct span *starts = planner->bounds.entries.all;

	if (functions[index].span.start == starts[index].start)
		return false;
	for (size_t i = 0; i < planner->probes->function_count; i++)
		if (starts[i].start == starts[index].start &&
		    (i < index || functions[i].span.start == starts[i].start))
			return true;
	return false;
}

void probe_plan(struct allocator_probes *probes, const struct code_reader *code)
{
	struct planner planner = { probes, code, bounds_of(probes, code) };

	probes->plain.keeps_off_calls = true;
	for (size_t i = 0; i < probes->function_count; i++)
		if (!is_covered_by_another(&planner, i))
			add_function(&planner, probes->functions[i].entry,
				     working_part(code, probes->functions[i].span));
	flow_bounds_deinit(&planner.bounds);
}

bool probe_plan_exits(struct sites *sites, const struct code_reader *code,
		      const struct allocator_probes *probes, uint64_t start, enum entry_role role)
{
	SCOPED_BOUNDS struct flow_bounds bounds = bounds_of(probes, code);
	SCOPED_GRAPH struct flow_graph graph = { 0 };
	const struct allocating_function function = {
		code, &graph, function_from(code, start), { { .role = role } }
	};

	return flow_graph_build(&graph, code, &bounds, start) &&
	       sites_add_results(sites, &function, start - 1);
}
