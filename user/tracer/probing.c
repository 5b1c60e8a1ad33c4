/* Keeping uprobes on the allocators of a target. */
#include "user/base/clock.h"
#include "user/tracer/internal.h"

#include <errno.h>

#define MAX_ANCHOR_TRIES 8

#define WARN_ABOVE_SLOWDOWN 0.2
/* A process that is all but idle is not slowed, whatever share of its little time probes take. */
#define WARN_ABOVE_CORE_SHARE 0.02

/* What the draining thread knows, and then what it is to be told. */
struct review {
	struct attached *attached;
	struct module **modules;
	size_t module_count;
	bool anchor_gone;
	struct probed_module newly_probed;
};

static void look(struct targets *targets, void *context)
{
	struct review *review = context;
	struct target *target = review->attached->target;

	for (size_t i = 0; i < target->code.seen_count; i++)
		*APPEND(review->modules, review->module_count) = target->code.seen[i].module;
	review->anchor_gone = target->anchor_gone;
	if (target->anchor_gone)
		target->probed_count = 0;
	target->anchor_gone = false;
}

static void tell(struct targets *targets, void *context)
{
	const struct review *review = context;
	struct target *target = review->attached->target;

	target->anchor = review->attached->anchor;
	*APPEND(target->probed, target->probed_count) = review->newly_probed;
	if (target->image)
		target_review_modules(targets, target);
}

static bool is_first_try(struct attached *attached, struct module *module)
{
	for (size_t i = 0; i < attached->tried_count; i++)
		if (attached->tried[i] == module)
			return false;
	*APPEND(attached->tried, attached->tried_count) = module;
	return true;
}

static struct error *place(struct tracer *tracer, struct attached *attached, struct module *module,
			   struct links *links)
{
	const struct allocator_probes *allocator = &module_landmarks(module)->allocator;
	struct anchor anchor;
	struct error *error =
		capture_choose_anchor(tracer->capture, &attached->target->process, &anchor);

	if (error)
		return error;
	if (!attached->links.count) {
		attached->anchor = anchor;
		attached->target->shared->anchor = anchor.thread;
	}

	const struct sites *sites = anchor.entries_only ? &allocator->plain : &allocator->tuned;

	error = capture_probe(tracer->capture, attached->anchor, module->fd, sites->all,
			      sites->count, links);
	if (error)
		links_close(links); /* some of the entries would make false leaks */
	return error;
}

static struct error *probe(struct tracer *tracer, struct review *review, struct module *module)
{
	struct attached *attached = review->attached;
	const struct allocator_probes *allocator = &module_landmarks(module)->allocator;
	struct links links = { 0 };

	if (!allocator->name || !is_first_try(attached, module))
		return NULL;

	struct error *error = place(tracer, attached, module, &links);

	/* The chosen thread may exit at any moment. */
	for (int tries = 1; error && error->number == ESRCH && tries < MAX_ANCHOR_TRIES; tries++) {
		error_destroy(error);
		error = place(tracer, attached, module, &links);
	}
	if (error)
		return error;
	if (allocator->unprobed)
		tracer->options.warn(error_new(
			"Its blocks are counted only if it gets them from another entry.",
			"%s in %s may throw, and its code cannot be followed, so it is not probed",
			allocator->unprobed, module->name.path));
	links_take(&attached->links, &links);
	review->newly_probed = (struct probed_module){ module, attached->held ? 0 : now() };
	drain_call(tracer->drain, tell, review);
	return NULL;
}

struct error *probing_update(struct tracer *tracer, struct attached *attached)
{
	struct review review = { .attached = attached };
	struct links stale = { 0 };
	struct error *error = NULL;

	drain_call(tracer->drain, look, &review);
	if (!tracer->options.capture.heap)
		review.module_count = 0;
	if (review.anchor_gone) {
		links_take(&stale, &attached->links);
		attached->tried_count = 0;
	}
	for (size_t i = 0; i < review.module_count && !error; i++)
		error = probe(tracer, &review, review.modules[i]);
	attached->target->shared->backend = attached->anchor.backend;
	links_abandon(&stale);
	free(review.modules);
	return error;
}

void probing_watch_cost(struct tracer *tracer, struct attached *attached)
{
	const struct target *target = attached->target;
	uint64_t time = now(), cpu_time = process_cpu_time(&target->process), spent[EXPENSE_COUNT];

	for (enum expense expense = 0; expense < EXPENSE_COUNT; expense++) {
		spent[expense] =
			target->shared->expenses[expense] - attached->cost.expenses[expense];
		attached->cost.expenses[expense] += spent[expense];
	}

	double probes = (double)prices_total(&tracer->prices, spent);
	double elapsed = (double)(time - attached->cost.time);
	/* The CPU time of a process that has gone cannot be read. */
	double all = cpu_time > attached->cost.cpu_time
			     ? (double)(cpu_time - attached->cost.cpu_time)
			     : elapsed;

	attached->cost.time = time;
	attached->cost.cpu_time = cpu_time;
	if (attached->cost.warned || probes < WARN_ABOVE_CORE_SHARE * elapsed ||
	    probes < WARN_ABOVE_SLOWDOWN * (all - probes))
		return;
	attached->cost.warned = true;
	tracer->options.warn(error_new(
		"Keep the trace short with -d, or use --view pages, which places no uprobes.",
		"the probes slow pid %d: they take about %.0f%% of its CPU time, at %.0f calls a "
		"second",
		target->process.pid, MIN(100 * probes / all, 99),
		(double)spent[EXPENSE_TRAP] * SECOND / elapsed));
}
