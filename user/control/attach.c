#include "user/control/attach.h"

#include "user/control/guard_client.h"
#include "user/control/overhead.h"
#include "user/control/probes.h"

#include <errno.h>
#include <sys/epoll.h>

static struct error *check_probe_limit(const struct tracer *tracer, pid_t pid)
{
	size_t probed = 0;

	for_each_target(target, tracer)
		probed += target->heap.wanted;
	if (probed < MAX_PROBED_PROCESSES || tracer->shared_probes.anchor.thread)
		return NULL;
	return error_new(
		"Trace fewer at once, or use --all: each slows the probes of all the others.",
		"no heap view of pid %d: %d processes have probes already", pid,
		MAX_PROBED_PROCESSES);
}

static struct error *place_first_probes(struct target *target)
{
	target->shared->sample_bytes = target->heap.gated ? 0 : target->heap.sample_bytes;
	/* Until heap events are let through, no probe can be late. */
	target->is_held = true;

	struct error *error = probes_update(target);

	target->is_held = target->is_ours;
	return error;
}

static void let_heap_events_through(struct target *target)
{
	if (!target->heap.wanted)
		return;
	overhead_begin(target);
	target_set_tracing(target, target->shared->tracing | TRACING_HEAP);
}

static struct target *add_target(struct tracer *tracer, const struct process *process,
				 enum arrival arrival, struct heap_choice heap)
{
	struct target *target = NEW(struct target);

	*target = (struct target){ tracer, .process = process_duplicate(process),
				   .is_ours = arrival != ARRIVAL_RUNNING, .heap = heap };
	target->slot =
		target_send(target, (struct message){ MESSAGE_ADD,
						      .add = { target->process, arrival, heap } })
			.slot;
	target->shared = capture_process(tracer->capture, target->slot);
	TAILQ_INSERT_TAIL(&tracer->targets, target, among_all);
	tracer->target_count++;
	return target;
}

struct error *tracer_attach(struct tracer *tracer, const struct process *process,
			    enum arrival arrival)
{
	const struct tracer_options *options = &tracer->options;

	if (tracer_find(tracer, process->pid))
		return NULL;
	if (tracer->target_count == options->capture.sizes.processes) {
		ingest_send(tracer->ingest, (struct message){ .type = MESSAGE_LEFT_OUT });
		return error_new("Trace fewer at once: each slows the probes of all the others.",
				 "cannot trace pid %d: %zu processes are traced already",
				 process->pid, tracer->target_count);
	}

	struct error *too_many =
		options->heap.wanted ? check_probe_limit(tracer, process->pid) : NULL;
	struct target *target = add_target(tracer, process, arrival,
					   too_many ? (struct heap_choice){ 0 } : options->heap);
	/* A process whose end we would never hear of is not taken on. */
	struct error *error = tracer_poll(tracer, target->process.pidfd, true);

	if (error) {
		target_detach(target, false);
		return error_first(error, too_many);
	}
	error = place_first_probes(target);
	if (too_many && !tracer->warned_of_too_many)
		options->warn(too_many);
	else
		error_destroy(too_many);
	tracer->warned_of_too_many |= too_many != NULL;
	if (!error && arrival == ARRIVAL_RUNNING && !options->match && options->unit_function &&
	    !target->counts_units && target->code.count)
		options->warn(unit_function_absence(&tracer->unit_function,
						    target->code.modules->module, process->pid));
	if (arrival != ARRIVAL_EXEC)
		ingest_start_account(tracer->ingest, target->slot, process->pid);
	let_heap_events_through(target);
	return error;
}

static struct error *require_allocator(const struct target *target)
{
	for (size_t i = 0; i < target->code.count; i++)
		if (module_allocator(target->code.modules[i].module)->name)
			return NULL;
	return error_new(
		"Go has none, and a static program needs its symbols. Read the pages view.",
		"no allocator was found in pid %d", target->process.pid);
}

struct error *tracer_choose_heap(struct tracer *tracer, pid_t pid, struct heap_choice heap)
{
	struct target *target = tracer_find(tracer, pid);

	if (!target)
		return error_new("Attach while it runs.", "process %d has ended", pid);
	if (target->heap.wanted)
		probes_give_up(target);

	struct error *error = heap.wanted ? check_probe_limit(tracer, pid) : NULL;

	if (error || !heap.wanted)
		return error;
	target->heap = heap;
	target_send(target, (struct message){ MESSAGE_START_HEAP, .heap = heap });
	error = place_first_probes(target) ?: require_allocator(target);
	if (error)
		probes_give_up(target);
	else
		ingest_start_account(tracer->ingest, target->slot, pid);
	let_heap_events_through(target);
	return error;
}

void target_detach(struct target *target, bool has_ended)
{
	struct tracer *tracer = target->tracer;
	const struct watcher *watcher = &tracer->options.watcher;
	struct links links = { 0 };

	if (target->heap.wanted && has_ended)
		overhead_check(target, false);
	/* If this fails, one more event may come, for which no target will be found. */
	if (epoll_ctl(tracer->epoll, EPOLL_CTL_DEL, target->process.pidfd, NULL) && errno != ENOENT)
		tracer->options.warn(error_from_errno("The report is not affected.",
						      "cannot stop watching pid %d with epoll",
						      target->process.pid));
	probes_take_links(target, &links);
	links_abandon(&links);
	guard_client_retire(target);

	struct recorded_state state =
		target_send(target, (struct message){ MESSAGE_SETTLE_END, .has_ended = has_ended });
	struct target_status status = target_read_status(target, &state);
	bool keeps_image = watcher->on_detach
				   ? watcher->on_detach(watcher->context, &status, state.ending)
				   : has_ended;

	target_send(target, (struct message){ MESSAGE_REMOVE, .keeps_image = keeps_image });
	TAILQ_REMOVE(&tracer->targets, target, among_all);
	tracer->target_count--;
	process_close(&target->process);
	free(target->code.modules);
	free(target->tried);
	free(target->forwardings);
	free(target);
}
