/* Taking a process on, and choosing how its heap is traced. */
#include "user/allocators/detect.h"
#include "user/base/clock.h"
#include "user/control/page_scan.h"

struct addition {
	const struct tracer *tracer;
	const struct process *process;
	enum arrival arrival;
	struct attached *attached;
};

static void add_target(struct targets *targets, void *context)
{
	const struct addition *addition = context;
	struct target *target =
		targets_add(targets, addition->process, addition->arrival == ARRIVAL_FORK);
	uint64_t began = addition->tracer->began;

	targets->profile->losses.counts[LOSS_PROCESSES] += !target;
	if (!target)
		return;
	addition->attached->target = target;
	target->attached = addition->attached;
	target_choose_heap(target, addition->attached->heap);
	target->image->facts.from_start = addition->arrival == ARRIVAL_EXEC;
	if (addition->arrival != ARRIVAL_RUNNING || !began)
		return;

	uint64_t age = process_age(addition->process);

	if (age < now() - began + PROCESS_AGE_ERROR)
		target->image->facts.untraced = age;
}

struct attached *tracer_find(const struct tracer *tracer, pid_t pid)
{
	for (size_t i = 0; i < tracer->attached_count; i++)
		if (tracer->attached[i]->target->process.pid == pid &&
		    !process_has_ended(&tracer->attached[i]->target->process))
			return tracer->attached[i];
	return NULL;
}

bool tracer_has(const struct tracer *tracer, pid_t pid)
{
	return tracer_find(tracer, pid);
}

bool tracer_target_uses_ptrace(const struct tracer *tracer, pid_t pid)
{
	const struct attached *attached = tracer_find(tracer, pid);

	return attached && attached->uses_ptrace;
}

static struct error *check_crowd(const struct tracer *tracer, pid_t pid)
{
	size_t probed = 0;

	for (size_t i = 0; i < tracer->attached_count; i++)
		probed += tracer->attached[i]->heap.wanted;
	if (probed < MAX_PROBED_PROCESSES || tracer->anchor_of_all.thread)
		return NULL;
	return error_new(
		"Trace fewer at once, or use --all: each slows the probes of all the others.",
		"no heap view of pid %d: %d processes have probes already", pid,
		MAX_PROBED_PROCESSES);
}

/* Until heap events are let through, no probe can be late. */
static struct error *place_first_probes(struct tracer *tracer, struct attached *attached)
{
	attached->held = true;

	struct error *error = attached->heap.wanted || attached->is_ours
				      ? probing_update(tracer, attached)
				      : NULL;

	attached->held = attached->is_ours;
	return error;
}

static void let_heap_events_through(struct tracer *tracer, struct attached *attached)
{
	if (!attached->heap.wanted)
		return;
	overhead_begin(tracer, attached);
	attached->target->shared->tracing |= TRACING_HEAP;
}

struct error *tracer_attach(struct tracer *tracer, const struct process *process,
			    enum arrival arrival)
{
	if (tracer_has(tracer, process->pid))
		return NULL;

	struct attached *attached = NEW(struct attached);
	struct error *crowd =
		tracer->options.heap.wanted ? check_crowd(tracer, process->pid) : NULL;

	attached->heap = crowd ? (struct heap_choice){ 0 } : tracer->options.heap;
	attached->is_ours = arrival != ARRIVAL_RUNNING;
	drain_call(tracer->drain, add_target,
		   &(struct addition){ tracer, process, arrival, attached });
	if (!attached->target) {
		free(attached);
		error_destroy(crowd);
		return error_new("Trace fewer at once: each slows the probes of all the others.",
				 "cannot trace pid %d: %u processes are traced already",
				 process->pid, tracer->plan.maps.processes);
	}
	attached->index = tracer->attached_count;
	*APPEND(tracer->attached, tracer->attached_count) = attached;

	/* A process whose end we would never hear of is not taken on. */
	struct error *error = tracer_await(tracer, attached->target->process.pidfd, true);

	if (error) {
		tending_let_go(tracer, attached, false);
		return error_first(error, crowd);
	}
	error = place_first_probes(tracer, attached);
	if (crowd && !tracer->warned_of_crowd)
		tracer->options.warn(crowd);
	else
		error_destroy(crowd);
	tracer->warned_of_crowd |= crowd != NULL;
	if (!error && arrival == ARRIVAL_RUNNING && !tracer->options.match)
		units_warn_if_absent(tracer, attached);
	if (arrival != ARRIVAL_EXEC)
		scanning_start_account(tracer, attached->target);
	let_heap_events_through(tracer, attached);
	return error;
}

static void restart_heap(struct targets *targets, void *context)
{
	const struct attached *attached = context;
	struct target *target = attached->target;

	if (target->image)
		image_restart_heap(target->image, now());
	target_choose_heap(target, attached->heap);
	/* BPF has handles for the stacks that have just gone. */
	__atomic_fetch_add(&target->shared->generation, 1, __ATOMIC_SEQ_CST);
}

static struct error *require_allocator(const struct attached *attached)
{
	for (size_t i = 0; i < attached->mapped_count; i++)
		if (module_allocator(attached->mapped[i].module)->name)
			return NULL;
	return error_new(
		"Go has none, and a static program needs its symbols. Read the pages view.",
		"no allocator was found in pid %d", attached->target->process.pid);
}

struct error *tracer_choose_heap(struct tracer *tracer, pid_t pid, struct heap_choice heap)
{
	struct attached *attached = tracer_find(tracer, pid);

	if (!attached)
		return error_new("Attach while it runs.", "process %d has ended", pid);
	if (attached->heap.wanted)
		probing_give_up(tracer, attached);

	struct error *error = heap.wanted ? check_crowd(tracer, pid) : NULL;

	if (error || !heap.wanted)
		return error;
	attached->heap = heap;
	drain_call(tracer->drain, restart_heap, attached);
	error = place_first_probes(tracer, attached) ?: require_allocator(attached);
	if (error)
		probing_give_up(tracer, attached);
	else
		scanning_start_account(tracer, attached->target);
	let_heap_events_through(tracer, attached);
	return error;
}
