/* Keeping uprobes on the allocators of a target. */
#include "user/allocators/detect.h"
#include "user/base/clock.h"
#include "user/control/coverage.h"
#include "user/control/gate_probes.h"
#include "user/control/guard_client.h"
#include "user/control/hooks.h"
#include "user/control/tail_calls.h"
#include "user/gate/gates.h"

#include <errno.h>

#define MAX_ANCHOR_TRIES 8

/* After an exec, the dynamic linker has this long to map the same allocator again. */
#define RELOADING_TIME SECOND

/* What the draining thread knows, and then what it is to be told. */
struct review {
	struct attached *attached;
	unsigned image;
	bool anchor_gone;
	size_t code_changes;
	struct links stale;
	struct probed_module newly_probed;
	bool left_a_gap;
};

static bool is_mapped(const struct attached *attached, const struct module *module)
{
	for (size_t i = 0; i < attached->mapped_count; i++)
		if (attached->mapped[i].module == module)
			return true;
	return false;
}

/* Probes must not outlast their mapping: the file could be rewritten and loaded again. */
static void let_go_of_unmapped(struct review *review, struct target *target)
{
	struct attached *attached = review->attached;
	size_t kept = 0;

	for (size_t i = 0; i < attached->tried_count; i++) {
		if (is_mapped(attached, attached->tried[i].module))
			attached->tried[kept++] = attached->tried[i];
		else
			links_take(&review->stale, &attached->tried[i].links);
	}
	attached->tried_count = kept;
	kept = 0;
	for (size_t i = 0; i < target->probed_count; i++)
		if (is_mapped(attached, target->probed[i].module))
			target->probed[kept++] = target->probed[i];
	target->probed_count = kept;
}

static void set_anchor(struct attached *attached, struct anchor anchor)
{
	attached->anchor = anchor;
	attached->target->shared->anchor = anchor.thread;
}

static void take_tried_links(struct attached *attached, struct links *links)
{
	gating_take_links(attached, links);
	forwardings_clear(&attached->forwardings);
	while (attached->tried_count)
		links_take(links, &attached->tried[--attached->tried_count].links);
}

/* A gate goes with its image. What could not be probed before an exec gets another try after it. */
static void begin_afresh(struct review *review)
{
	struct attached *attached = review->attached;
	struct anchor anchor = attached->anchor;
	size_t kept = 0;

	if (attached->heap.gated && review->image != attached->image)
		probing_take_links(attached, &review->stale);
	else if (review->anchor_gone)
		take_tried_links(attached, &review->stale);
	for (size_t i = 0; i < attached->tried_count; i++)
		if (attached->tried[i].links.count || anchor.thread == EVERY_PROCESS)
			attached->tried[kept++] = attached->tried[i];
	attached->tried_count = kept;
	/* A command's process gets no further than an exec without us, whoever hears of that first.
	 */
	attached->held |=
		attached->is_ours && !attached->uses_ptrace && review->image != attached->image;
	if (review->image != attached->image)
		forwardings_clear(&attached->forwardings);
	attached->image = review->image;
	/* An anchor that has not gone made the exec, and has taken the process's id. */
	anchor.thread = attached->target->process.pid;
	if (kept && attached->anchor.thread != EVERY_PROCESS)
		set_anchor(attached, anchor);
}

static void look(struct targets *targets, void *context)
{
	struct review *review = context;
	struct attached *attached = review->attached;
	struct target *target = attached->target;
	uint64_t bias;

	attached->mapped_count = 0;
	if (!target->image)
		return;
	for (size_t i = 0; i < target->code.seen_count; i++)
		if (code_map_bias(&target->code, target->code.seen[i].module, &bias))
			*APPEND(attached->mapped, attached->mapped_count) =
				(struct mapped_module){ target->code.seen[i].module, bias };
	review->image = target->image->facts.number;
	review->code_changes = target->code.changes;
	review->anchor_gone = target->anchor_gone;
	target->anchor_gone = false;
	if (!review->anchor_gone &&
	    (!review->image || now() - target->image->facts.began > RELOADING_TIME))
		let_go_of_unmapped(review, target);
}

static void tell(struct targets *targets, void *context)
{
	const struct review *review = context;
	struct target *target = review->attached->target;

	target->anchor = review->attached->anchor;
	if (!target->image)
		return;
	target->image->views[VIEW_HEAP].losses.counts[LOSS_COVERAGE] += review->left_a_gap;
	if (!review->newly_probed.module || target->anchor_gone)
		return;
	for (size_t i = 0; i < target->probed_count; i++)
		if (target->probed[i].module == review->newly_probed.module)
			return;
	*APPEND(target->probed, target->probed_count) = review->newly_probed;
	target_review_modules(targets, target);
}

static bool was_tried(const struct attached *attached, const struct module *module)
{
	for (size_t i = 0; i < attached->tried_count; i++)
		if (attached->tried[i].module == module)
			return true;
	return false;
}

/* Uprobes follow a file that is unloaded and loaded again between two reviews, but a gate's jumps
 * do not. It is to be tried again, and its calls until then have been missed. */
static void forget_if_reloaded(struct tracer *tracer, struct review *review,
			       const struct mapped_module *mapped)
{
	struct attached *attached = review->attached;

	for (size_t i = 0; i < attached->tried_count; i++) {
		if (attached->tried[i].module != mapped->module ||
		    !gating_notice_reload(attached, mapped))
			continue;
		links_close(&attached->tried[i].links);
		attached->tried[i] = attached->tried[--attached->tried_count];
		drain_call(tracer->drain, tell,
			   &(struct review){ .attached = attached, .left_a_gap = true });
		return;
	}
}

static struct error *choose_anchor(struct tracer *tracer, struct attached *attached)
{
	const struct process *process = &attached->target->process;
	struct anchor anchor = tracer->anchor_of_all;
	struct error *error =
		anchor.thread ? NULL : capture_choose_anchor(tracer->capture, process, &anchor);

	if (error || attached->tried_count)
		return error;
	set_anchor(attached, anchor);
	/* BPF tells of its exit only from now on, and uprobe_multi accepts a dead one. */
	if (anchor.thread == EVERY_PROCESS || process_live_thread(process) == anchor.thread)
		return NULL;
	errno = ESRCH;
	return error_from_errno("Attach while it runs.", "cannot probe process %d", process->pid);
}

static void add_sites(struct sites *sites, const struct sites *more)
{
	for (size_t i = 0; i < more->count; i++)
		*APPEND(sites->all, sites->count) = more->all[i];
}

/* A gate is a hook that bears probes. */
static struct error *check_code(const struct attached *attached, const struct mapped_module *mapped,
				const struct sites *sites)
{
	const struct process *process = &attached->target->process;
	struct error *error = sites->count ? hooks_obstacle(process, mapped, sites) : NULL;

	if (!error || !process_is_gated(process))
		return error;
	error_destroy(error);
	return NULL;
}

/* Adds the allocator's sites to SITES, and probes the other files that its entries return from. */
static struct error *prepare_sites(struct tracer *tracer, struct attached *attached,
				   const struct mapped_module *mapped, struct sites *sites,
				   struct links *links)
{
	const struct allocator_probes *allocator = module_allocator(mapped->module);
	struct error *error = NULL;

	add_sites(sites,
		  attached->anchor.needs_plain_sites ? &allocator->plain : &allocator->tuned);

	struct departures departures =
		departures_follow(&attached->target->process, attached->mapped,
				  attached->mapped_count, mapped, sites, &attached->forwardings);

	/* Under --all, what holds for one process would be forced on every other. */
	for (size_t i = 0;
	     i < departures.foreign_count && !error && attached->anchor.thread != EVERY_PROCESS;
	     i++) {
		const struct foreign_sites *foreign = &departures.foreign[i];

		error = check_code(attached, foreign->mapped, &foreign->sites) ?: guarding_expect_breakpoints(tracer, attached, foreign->mapped, &foreign->sites, mapped->module)
				?: capture_probe(tracer->capture, attached->anchor,
						 foreign->mapped->module->fd, foreign->sites.all,
						 foreign->sites.count, links);
	}
	departures_deinit(&departures);
	return error;
}

static struct error *place(struct tracer *tracer, struct attached *attached,
			   const struct mapped_module *mapped, struct tried_module *tried)
{
	const struct allocator_probes *allocator = module_allocator(tried->module);
	struct error *error = choose_anchor(tracer, attached);
	struct sites sites = { 0 };

	guarding_forget_sites(attached, tried->module);
	if (!error && allocator->name && attached->heap.gated)
		error = gating_place(tracer, attached, mapped);
	if (error)
		return error;
	if (!attached->heap.gated)
		error = prepare_sites(tracer, attached, mapped, &sites, &tried->links);
	add_sites(&sites, &allocator->untraced);
	add_sites(&sites, units_sites(tracer, tried->module));
	attached->counts_units |= units_sites(tracer, tried->module)->count > 0;
	error = error ?: check_code(attached, mapped, &sites) ?: guarding_expect_breakpoints(tracer, attached, mapped, &sites, tried->module);
	if (!error && attached->anchor.thread == EVERY_PROCESS)
		error = everywhere_probe(tracer, tried->module, &sites);
	else if (!error && !guarding_finds_displaced(attached, tried->module))
		error = capture_probe(tracer->capture, attached->anchor, tried->module->fd,
				      sites.all, sites.count, &tried->links);
	if (error)
		links_close(&tried->links); /* some of the entries would make false leaks */
	free(sites.all);
	return error;
}

static struct error *probe(struct tracer *tracer, struct review *review,
			   const struct mapped_module *mapped)
{
	struct module *module = mapped->module;
	struct attached *attached = review->attached;
	const struct allocator_probes *allocator = module_allocator(module);
	struct tried_module tried = { .module = module };
	struct error *error = place(tracer, attached, mapped, &tried);

	/* Under --all, that may have been the end of the probes for all processes. */
	if (!error && attached->anchor.thread == EVERY_PROCESS && !tracer->anchor_of_all.thread)
		error = place(tracer, attached, mapped, &tried);
	/* The chosen thread may exit at any moment. */
	for (int tries = 1; error && error->number == ESRCH && tries < MAX_ANCHOR_TRIES; tries++) {
		error_destroy(error);
		error = place(tracer, attached, mapped, &tried);
	}
	/* In the middle of an exec there may be no thread at all. Then it is tried again later. */
	if (!error || error->number != ESRCH)
		*APPEND(attached->tried, attached->tried_count) = tried;

	struct error *gap = error ? NULL : coverage_gap(attached, module);
	struct error *obstruction =
		error || attached->heap.gated ? NULL : gating_obstruction(attached);

	review->left_a_gap =
		gap || obstruction || (error && process_live_thread(&attached->target->process));
	if (gap)
		tracer->options.warn(gap);
	if (obstruction)
		tracer->options.warn(obstruction);
	review->newly_probed = (struct probed_module){ error || !allocator->name ? NULL : module,
						       attached->held ? 0 : now() };
	drain_call(tracer->drain, tell, review);
	return error;
}

struct error *probing_update(struct tracer *tracer, struct attached *attached)
{
	struct review review = { .attached = attached, .image = attached->image };
	struct error *error = NULL;

	drain_call(tracer->drain, look, &review);
	if (review.anchor_gone || review.image != attached->image)
		begin_afresh(&review);
	attached->uses_ptrace = false;
	for (size_t i = 0; i < attached->mapped_count && !error; i++) {
		struct module *module = attached->mapped[i].module;
		const struct known_symbols *known = module_known_symbols(module);
		const struct allocator_probes *allocator = module_allocator(module);

		attached->uses_ptrace |= known->uses_ptrace;
		if (review.code_changes != attached->code_changes)
			forget_if_reloaded(tracer, &review, &attached->mapped[i]);
		if (attached->heap.wanted && !was_tried(attached, module) &&
		    (allocator->name || allocator->is_inlined ||
		     units_sites(tracer, module)->count))
			error = probe(tracer, &review, &attached->mapped[i]);
	}
	attached->target->shared->backend = attached->anchor.backend;
	gating_update(attached);
	guarding_review(tracer, attached, review.code_changes != attached->code_changes);
	attached->code_changes = review.code_changes;
	links_abandon(&review.stale);
	return error;
}

void probing_take_links(struct attached *attached, struct links *links)
{
	gating_remove(attached, links);
	take_tried_links(attached, links);
}

static void freeze(struct targets *targets, void *context)
{
	struct target *target = context;

	target->heap.wanted = false;
	target->probed_count = 0;
	if (!target->image || !target->image->facts.traced_from[VIEW_HEAP])
		return;
	target->image->facts.probes_off = now();
	image_freeze_heap(target->image, target->image->facts.probes_off);
}

void probing_give_up(struct tracer *tracer, struct attached *attached)
{
	struct links links = { 0 };

	attached->heap.wanted = false;
	attached->target->shared->tracing &= ~TRACING_HEAP;
	drain_call(tracer->drain, freeze, attached->target);
	probing_take_links(attached, &links);
	links_close(&links); /* before any others are placed */
	guarding_retire(tracer, attached);
	capture_forget_samples(tracer->capture, attached->target->slot);
}

void probing_count_dropped(struct tracer *tracer, struct attached *attached)
{
	bool has_lost_entry =
		forwardings_have_changed(&attached->forwardings, &attached->target->process);

	guarding_check_probes(tracer, attached);
	if (has_lost_entry)
		forwardings_clear(&attached->forwardings);
	__atomic_fetch_add(&attached->target->shared->dropped[DROPPED_HEAP],
			   gating_dropped(attached) + has_lost_entry, __ATOMIC_RELAXED);
}
