/* Keeping uprobes on the allocators of a target. */
#include "user/base/clock.h"
#include "user/tracer/internal.h"

#include <errno.h>

#define MAX_ANCHOR_TRIES 8

#define WARN_ABOVE_SLOWDOWN 0.2
/* A process that is all but idle is not slowed, whatever share of its little time probes take. */
#define WARN_ABOVE_CORE_SHARE 0.02
#define WARN_ABOVE_TIME (20 * MILLISECOND)

/* After an exec, the dynamic linker has this long to map the same allocator again. */
#define RELOADING_TIME SECOND

/* What the draining thread knows, and then what it is to be told. */
struct review {
	struct attached *attached;
	struct module **mapped;
	size_t mapped_count;
	struct links stale;
	struct probed_module newly_probed;
	bool left_a_gap;
};

static bool is_mapped(const struct review *review, const struct module *module)
{
	for (size_t i = 0; i < review->mapped_count; i++)
		if (review->mapped[i] == module)
			return true;
	return false;
}

/* Probes must not outlast their mapping: the file could be rewritten and loaded again. */
static void let_go_of_unmapped(struct review *review, struct target *target)
{
	struct attached *attached = review->attached;
	size_t kept = 0;

	for (size_t i = 0; i < attached->tried_count; i++) {
		if (is_mapped(review, attached->tried[i].module))
			attached->tried[kept++] = attached->tried[i];
		else
			links_take(&review->stale, &attached->tried[i].links);
	}
	attached->tried_count = kept;
	kept = 0;
	for (size_t i = 0; i < target->probed_count; i++)
		if (is_mapped(review, target->probed[i].module))
			target->probed[kept++] = target->probed[i];
	target->probed_count = kept;
}

/* What could not be probed before an exec gets another try after it. */
static void forget_failures(struct attached *attached, unsigned image)
{
	size_t kept = 0;

	for (size_t i = 0; i < attached->tried_count; i++)
		if (attached->tried[i].links.count || attached->image == image)
			attached->tried[kept++] = attached->tried[i];
	attached->tried_count = kept;
	attached->image = image;
}

static void look(struct targets *targets, void *context)
{
	struct review *review = context;
	struct target *target = review->attached->target;
	uint64_t bias;

	if (!target->image)
		return;
	for (size_t i = 0; i < target->code.seen_count; i++)
		if (code_map_bias(&target->code, target->code.seen[i].module, &bias))
			*APPEND(review->mapped, review->mapped_count) = target->code.seen[i].module;
	forget_failures(review->attached, target->image->facts.number);
	if (target->anchor_gone) {
		probing_take_links(review->attached, &review->stale);
		target->probed_count = 0;
		target->anchor_gone = false;
	} else if (!target->image->facts.number ||
		   now() - target->image->facts.began > RELOADING_TIME) {
		let_go_of_unmapped(review, target);
	}
}

static void tell(struct targets *targets, void *context)
{
	const struct review *review = context;
	struct target *target = review->attached->target;

	target->anchor = review->attached->anchor;
	if (review->newly_probed.module)
		*APPEND(target->probed, target->probed_count) = review->newly_probed;
	if (!target->image)
		return;
	target->image->views[VIEW_HEAP].losses.counts[LOSS_COVERAGE] += review->left_a_gap;
	target_review_modules(targets, target);
}

static bool was_tried(const struct attached *attached, const struct module *module)
{
	for (size_t i = 0; i < attached->tried_count; i++)
		if (attached->tried[i].module == module)
			return true;
	return false;
}

static struct error *place(struct tracer *tracer, struct attached *attached,
			   struct tried_module *tried)
{
	const struct allocator_probes *allocator = &module_landmarks(tried->module)->allocator;
	struct anchor anchor;
	struct error *error =
		capture_choose_anchor(tracer->capture, &attached->target->process, &anchor);

	if (error)
		return error;
	if (!attached->tried_count) {
		attached->anchor = anchor;
		attached->target->shared->anchor = anchor.thread;
	}

	const struct sites *sites = anchor.entries_only ? &allocator->plain : &allocator->tuned;

	error = capture_probe(tracer->capture, attached->anchor, tried->module->fd, sites->all,
			      sites->count, &tried->links);
	if (error)
		links_close(&tried->links); /* some of the entries would make false leaks */
	return error;
}

static struct error *probe(struct tracer *tracer, struct review *review, struct module *module)
{
	struct attached *attached = review->attached;
	const char *unprobed = module_landmarks(module)->allocator.unprobed;
	struct tried_module tried = { .module = module };
	struct error *error = place(tracer, attached, &tried);

	/* The chosen thread may exit at any moment. */
	for (int tries = 1; error && error->number == ESRCH && tries < MAX_ANCHOR_TRIES; tries++) {
		error_destroy(error);
		error = place(tracer, attached, &tried);
	}
	/* In the middle of an exec there may be no thread at all. Then it is tried again later. */
	if (!error || error->number != ESRCH)
		*APPEND(attached->tried, attached->tried_count) = tried;
	if (!error && unprobed)
		tracer->options.warn(error_new(
			"Its blocks are counted only if it gets them from another entry.",
			"%s in %s may throw, and its code cannot be followed, so it is not probed",
			unprobed, module->name.path));
	review->newly_probed =
		(struct probed_module){ error ? NULL : module, attached->held ? 0 : now() };
	review->left_a_gap = unprobed || (error && process_live_thread(&attached->target->process));
	drain_call(tracer->drain, tell, review);
	return error;
}

struct error *probing_update(struct tracer *tracer, struct attached *attached)
{
	struct review review = { .attached = attached };
	struct error *error = NULL;

	drain_call(tracer->drain, look, &review);
	attached->uses_ptrace = false;
	for (size_t i = 0; i < review.mapped_count && !error; i++) {
		struct module *module = review.mapped[i];
		const struct landmarks *landmarks = module_landmarks(module);

		attached->uses_ptrace |= landmarks->uses_ptrace;
		if (tracer->options.capture.heap && landmarks->allocator.name &&
		    !was_tried(attached, module))
			error = probe(tracer, &review, module);
	}
	attached->target->shared->backend = attached->anchor.backend;
	links_abandon(&review.stale);
	free(review.mapped);
	return error;
}

void probing_take_links(struct attached *attached, struct links *links)
{
	while (attached->tried_count)
		links_take(links, &attached->tried[--attached->tried_count].links);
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
	if (tracer->warned_of_cost || probes < (double)WARN_ABOVE_TIME ||
	    probes < WARN_ABOVE_CORE_SHARE * elapsed ||
	    probes < WARN_ABOVE_SLOWDOWN * (all - probes))
		return;
	tracer->warned_of_cost = true;
	tracer->options.warn(error_new(
		"Keep the trace short with -d, or use --view pages, which places no uprobes.",
		"the probes slow pid %d: they take about %.0f%% of its CPU time, at %.0f traps a "
		"second",
		target->process.pid, MIN(100 * probes / all, 99),
		(double)spent[EXPENSE_TRAP] * SECOND / elapsed));
}
