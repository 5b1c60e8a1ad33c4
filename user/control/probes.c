#include "user/control/probes.h"

#include "user/control/coverage.h"
#include "user/control/gate_probes.h"
#include "user/control/guard_client.h"
#include "user/control/hooks.h"
#include "user/control/missing_breakpoints.h"
#include "user/control/probed_files.h"
#include "user/control/tail_calls.h"
#include "user/gate/gates.h"

#include <errno.h>

#define MAX_ANCHOR_TRIES 8

static bool is_mapped(const struct target *target, const struct module *module)
{
	for (size_t i = 0; i < target->code.count; i++)
		if (target->code.modules[i].module == module)
			return true;
	return false;
}

/* Probes must not outlast their mapping: the file could be rewritten and loaded again. */
static void take_unmapped_links(struct target *target, struct links *links)
{
	size_t kept = 0;

	for (size_t i = 0; i < target->tried_count; i++) {
		if (is_mapped(target, target->tried[i].module))
			target->tried[kept++] = target->tried[i];
		else
			links_take(links, &target->tried[i].links);
	}
	target->tried_count = kept;
}

static void set_anchor(struct target *target, struct anchor anchor)
{
	target->anchor = anchor;
	target->shared->anchor = anchor.thread;
}

static void take_tried_links(struct target *target, struct links *links)
{
	/* A gate stays without its probe, and placing it again only renews that. */
	links_take(links, &target->gate.links);
	target->gate.probed_count = 0;
	target->forwarding_count = 0;
	while (target->tried_count)
		links_take(links, &target->tried[--target->tried_count].links);
}

/* After an exec, or once the anchor has gone. A gate goes with its image, and what could not be
 * probed before gets another try. */
static void start_over(struct target *target, bool has_execed, struct links *stale)
{
	struct anchor anchor = target->anchor;

	if (target->heap.gated && has_execed)
		probes_take_links(target, stale);
	else if (target->code.anchor_gone)
		take_tried_links(target, stale);
	KEEP_IF(target->tried, target->tried_count,
		it->links.count || target_shares_probes(target));
	/* A command's process is stopped at each exec, even if we hear of that from BPF first. */
	target->is_held |= target->is_ours && !target->uses_ptrace && has_execed;
	if (has_execed)
		target->forwarding_count = 0;
	/* An anchor that has not gone made the exec, and has taken the process's id. */
	anchor.thread = target->process.pid;
	if (target->tried_count && !target_shares_probes(target))
		set_anchor(target, anchor);
}

/* Uprobes follow a file that is unloaded and loaded again between two updates, but a gate's jumps
 * do not. It is to be tried again, and its calls until then have been missed. */
static void forget_if_reloaded(struct target *target, const struct mapped_module *mapped)
{
	struct tried_module *tried = target_find_tried(target, mapped->module);

	if (!tried || !target->gate.gates || !module_allocator(mapped->module)->name ||
	    !gates_notice_reload(target->gate.gates, mapped))
		return;
	links_close(&tried->links);
	*tried = target->tried[--target->tried_count];
	target_count_gap(target);
}

static struct error *choose_anchor(struct target *target)
{
	const struct process *process = &target->process;
	struct anchor anchor = target->tracer->shared_probes.anchor;
	struct error *error =
		anchor.thread ? NULL
			      : capture_choose_anchor(target->tracer->capture, process, &anchor);

	if (error || target->tried_count)
		return error;
	set_anchor(target, anchor);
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

/* Has the guard expect breakpoints at the sites, for the sake of OWNER, unless something has
 * rewritten them. The jumps of a gate look like that too, but uprobes do them no harm. */
static struct error *announce_sites(struct target *target, const struct mapped_module *mapped,
				    const struct sites *sites, const struct module *owner)
{
	struct error *error = sites->count ? hooks_obstacle(&target->process, mapped, sites) : NULL;

	if (error && !process_is_gated(&target->process))
		return error;
	error_destroy(error);
	return guard_client_expect_breakpoints(target, mapped, sites, owner);
}

/* Adds the allocator's sites to SITES, and probes the other files that its entries return from. */
static struct error *prepare_sites(struct target *target, const struct mapped_module *mapped,
				   struct sites *sites, struct links *links)
{
	const struct allocator_probes *allocator = module_allocator(mapped->module);
	struct error *error = NULL;

	add_sites(sites, target->anchor.needs_plain_sites ? &allocator->plain : &allocator->tuned);

	SCOPED struct sites *foreign = tail_calls_follow(target, mapped, sites);

	for (size_t i = 0; i < target->code.count; i++) {
		const struct mapped_module *other = &target->code.modules[i];

		/* Under --all, what holds for one process would be forced on every other. */
		if (!error && foreign[i].count && !target_shares_probes(target))
			error = announce_sites(target, other, &foreign[i], mapped->module)
					?: capture_probe(target->tracer->capture, target->anchor,
							 other->module->fd, foreign[i].all,
							 foreign[i].count, links);
		free(foreign[i].all);
	}
	return error;
}

static struct error *place(struct target *target, const struct mapped_module *mapped,
			   struct tried_module *tried)
{
	struct tracer *tracer = target->tracer;
	const struct allocator_probes *allocator = module_allocator(tried->module);
	struct error *error = choose_anchor(target);
	struct sites sites = { 0 };
	pid_t rewriter = 0;

	probed_files_forget_sites(target, tried->module);
	if (!error && allocator->name && target->heap.gated)
		error = gate_probes_place(target, mapped);
	if (error)
		return error;
	if (!target->heap.gated)
		error = prepare_sites(target, mapped, &sites, &tried->links);
	add_sites(&sites, &allocator->untraced);
	add_sites(&sites, unit_function_sites(&tracer->unit_function, tried->module));
	error = error ?: announce_sites(target, mapped, &sites, tried->module);
	if (!error && target_shares_probes(target))
		error = shared_probes_place(&tracer->shared_probes, tracer->capture, tried->module,
					    &sites, &rewriter);
	else if (!error && !probed_files_have_displaced(target, tried->module))
		error = capture_probe(tracer->capture, target->anchor, tried->module->fd, sites.all,
				      sites.count, &tried->links);
	if (error)
		links_close(&tried->links); /* some of the entries would make false leaks */
	free(sites.all);
	if (!rewriter)
		return error;
	probes_stop_sharing(tracer, rewriter);
	return place(target, mapped, tried);
}

static struct error *probe(struct target *target, const struct mapped_module *mapped)
{
	struct module *module = mapped->module;
	const struct allocator_probes *allocator = module_allocator(module);
	struct tried_module tried = { .module = module };
	struct error *error = place(target, mapped, &tried);

	/* The chosen thread may exit at any moment. */
	for (int tries = 1; error && error->number == ESRCH && tries < MAX_ANCHOR_TRIES; tries++) {
		error_destroy(error);
		error = place(target, mapped, &tried);
	}
	/* In the middle of an exec there may be no thread at all. Then it is tried again later. */
	if (!error || error->number != ESRCH)
		*APPEND(target->tried, target->tried_count) = tried;

	struct error *gap = error ? NULL : coverage_gap(target, module);
	struct error *conflict = error || target->heap.gated ? NULL : gate_probes_conflict(target);

	if (gap || conflict || (error && process_live_thread(&target->process)))
		target_count_gap(target);
	if (gap)
		target->tracer->options.warn(gap);
	if (conflict)
		target->tracer->options.warn(conflict);
	target_send(target, (struct message){ MESSAGE_PROBED,
					      .probed = { error || !allocator->name ? NULL : module,
							  target->is_held ? 0 : now(),
							  target->anchor.backend } });
	return error;
}

static bool needs_probes(struct target *target, struct module *module)
{
	const struct allocator_probes *allocator = module_allocator(module);

	if (!target->heap.wanted || target_find_tried(target, module))
		return false;
	if (!unit_function_sites(&target->tracer->unit_function, module)->count)
		return allocator->name || allocator->is_inlined;
	target->counts_units = true;
	target_send(target, (struct message){ .type = MESSAGE_UNIT_FOUND });
	return true;
}

struct error *probes_update(struct target *target)
{
	const struct loaded_code before = target->code;
	struct loaded_code *code = &target->code;
	struct links stale = { 0 };
	struct error *error = NULL;

	if (!target->heap.wanted && !target->is_ours)
		return NULL;
	free(code->modules);
	*code = (struct loaded_code){ .image = before.image };
	target_send(target, (struct message){ MESSAGE_LIST_CODE, .code = code });
	if (code->is_complete && !code->anchor_gone)
		take_unmapped_links(target, &stale);
	if (code->anchor_gone || code->image != before.image)
		start_over(target, code->image != before.image, &stale);
	target->uses_ptrace = false;
	for (size_t i = 0; i < code->count && !error; i++) {
		const struct mapped_module *mapped = &code->modules[i];

		target->uses_ptrace |= module_known_symbols(mapped->module)->uses_ptrace;
		if (code->changes != before.changes)
			forget_if_reloaded(target, mapped);
		if (needs_probes(target, mapped->module))
			error = probe(target, mapped);
	}
	target->shared->backend = target->anchor.backend;
	if (target->gate.gates)
		gates_update(target->gate.gates, code->modules, code->count);
	probed_files_review(target, code->changes != before.changes);
	links_abandon(&stale);
	return error;
}

void probes_take_links(struct target *target, struct links *links)
{
	gate_probes_remove(target, links);
	take_tried_links(target, links);
}

void probes_give_up(struct target *target)
{
	struct links links = { 0 };

	target->heap.wanted = false;
	target_set_tracing(target, target->shared->tracing & ~TRACING_HEAP);
	target_send(target, (struct message){ .type = MESSAGE_FREEZE_HEAP });
	probes_take_links(target, &links);
	links_close(&links); /* before any others are placed */
	guard_client_retire(target);
	capture_forget_samples(target->tracer->capture, target->slot);
}

void probes_count_missed(struct target *target)
{
	missing_breakpoints_check(target);

	uint64_t count = gate_probes_notice_tampering(target) + tail_calls_notice_change(target);

	if (count)
		target_send(target, (struct message){ MESSAGE_LOST_EVENTS, .count = count });
}

void probes_take_unused_shared(struct tracer *tracer, struct links *links)
{
	struct shared_probes *shared = &tracer->shared_probes;
	size_t kept = 0;

	for_each_target(target, tracer) {
		for (size_t i = 0; i < target->tried_count; i++) {
			struct shared_file *file =
				shared_probes_find(shared, target->tried[i].module);

			if (file)
				file->is_used = true;
		}
	}
	for (struct shared_file *file = shared->files; file < shared->files + shared->count;
	     file++) {
		if (file->is_used)
			shared->files[kept++] =
				(struct shared_file){ file->module, file->links, false };
		else
			links_take(links, &file->links);
	}
	shared->count = kept;
}

void probes_stop_sharing(struct tracer *tracer, pid_t rewriter)
{
	struct links links = { 0 };
	size_t probed = 0;

	if (!tracer->shared_probes.anchor.thread)
		return;
	tracer->shared_probes.anchor = (struct anchor){ 0 };
	for_each_target(target, tracer) {
		if (target->tried_count)
			target_count_gap(target);
		probes_take_links(target, &links);
	}
	probes_take_unused_shared(tracer, &links);
	links_close(&links);
	/* Only now, as this lets the held threads go on. */
	guard_retire(tracer->guard, SHARED_TREE);
	for_each_target(target, tracer) {
		guard_client_retire(target);
		if (target->heap.wanted && ++probed > MAX_PROBED_PROCESSES)
			probes_give_up(target);
	}
	tracer->options.warn(error_new(
		"Heap views that had begun are lossy. To avoid that, use --comm or --cgroup.",
		"pid %d rewrites an allocator's code, so from now on each process has probes of "
		"its own, and at most %d have a heap view",
		rewriter, MAX_PROBED_PROCESSES));
}
