#include "user/control/monitor.h"

#include "user/control/attach.h"
#include "user/control/discovery.h"
#include "user/control/guard_notices.h"
#include "user/control/overhead.h"
#include "user/control/probes.h"

#include <sys/epoll.h>
#include <sys/sysinfo.h>

#define EVENTS_AT_ONCE 64
#define FILE_CLOSING_INTERVAL (5 * SECOND)
#define IDLE_TICKS_PER_READING 6

static void update_probes(struct target *target)
{
	tracer_warn_if_alive(target->tracer, &target->process, probes_update(target));
}

bool tracer_catch_up(struct tracer *tracer, pid_t pid, bool released)
{
	struct target *target = tracer_find(tracer, pid);

	if (!target)
		return false;
	target->is_held = true;
	update_probes(target);
	target->is_held = !released;
	return target->uses_ptrace;
}

static void follow_change(struct tracer *tracer, const struct recorded_state *state)
{
	const struct process_match *match = tracer->options.match;
	struct target *target = TAILQ_FIRST(&tracer->targets);

	while (target->slot != state->slot)
		target = TAILQ_NEXT(target, among_all);

	bool has_execed = target->matched_image != state->image;

	target->matched_image = state->image;
	if (state->ending.reason != END_NOT_YET || process_has_ended(&target->process))
		return;
	if (match && has_execed && !match_has_name(match, target->process.pid)) {
		discovery_reconsider(tracer->discovery, target->process.pid);
		target_detach(target, false);
	} else {
		update_probes(target);
	}
}

static bool follow_changes(struct tracer *tracer)
{
	struct changes changes = { 0 };

	ingest_send(tracer->ingest, (struct message){ MESSAGE_TAKE_CHANGES, .changes = &changes });
	for (size_t i = 0; i < changes.count; i++)
		follow_change(tracer, &changes.processes[i]);

	bool has_attached = discovery_take_announced(tracer, &changes.announcements);

	free(changes.processes);
	announcements_deinit(&changes.announcements);
	return has_attached;
}

static void detach_if_ended(struct tracer *tracer, int pidfd)
{
	for_each_target(target, tracer) {
		if (target->process.pidfd == pidfd && process_has_ended(&target->process)) {
			target_detach(target, true);
			return;
		}
	}
}

bool tracer_handle_events(struct tracer *tracer)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	int count = epoll_wait(tracer->epoll, events, EVENTS_AT_ONCE, 0);
	bool has_changes = false;

	guard_notices_handle(tracer); /* before any target that they tell of is detached */
	for (int i = 0; i < count; i++) {
		detach_if_ended(tracer, events[i].data.fd);
		has_changes |= events[i].data.fd == ingest_fd(tracer->ingest);
	}
	return has_changes && follow_changes(tracer);
}

/* A process that has not run has not grown, and that is far cheaper to tell than its size. The
 * kernel may have taken pages from it, so its size is still read now and then. */
static bool may_skip_reading(struct target *target)
{
	uint64_t before = target->cpu_time;

	target->cpu_time = process_cpu_time(&target->process);
	return target->cpu_time == before && ++target->idle_ticks % IDLE_TICKS_PER_READING;
}

/* Returns a sample for each of the targets, to be freed. */
static struct size_sample *measure(struct tracer *tracer, struct target **targets, size_t count)
{
	struct size_sample *samples = NEW_ARRAY(struct size_sample, count);
	uint64_t began = now();
	struct sysinfo machine;
	bool swap_in_use = !sysinfo(&machine) && machine.freeswap != machine.totalswap;

	for (size_t i = 0; i < count; i++) {
		struct target *target = targets[i];

		if (!(tracer->options.watcher.on_tick && may_skip_reading(target)) &&
		    process_read_size(&target->process, swap_in_use, &target->size))
			target->size_time = began;
		samples[i] = (struct size_sample){ target->size, target->size_time,
						   .state.slot = target->slot };
	}
	ingest_send(tracer->ingest, (struct message){ MESSAGE_SIZES, .sizes = { samples, count } });
	ingest_refresh_scans(tracer->ingest, tracer->target_count);
	return samples;
}

static void check_probes(struct target *target)
{
	const struct process_match *match = target->tracer->options.match;

	if (match && !match_has_cgroup(match, target->process.pid) &&
	    process_live_thread(&target->process)) {
		probes_give_up(target);
		return;
	}
	update_probes(target);
	probes_count_missed(target);
	overhead_check(target, true);
}

/* Each new target brings a quick tick of its own, so those seen a moment ago are left out. */
static bool needs_quick_tick(const struct target *target, uint64_t time)
{
	return (!target->note || target->heap.wanted || target->is_watched_closely) &&
	       time - target->size_time >= QUICK_TICK_INTERVAL / 2;
}

static void close_unused_files(struct tracer *tracer)
{
	SCOPED bool *needed = NEW_ARRAY(bool, MAX_MODULES);
	struct links unused = { 0 };

	probes_take_unused_shared(tracer, &unused);
	links_close(&unused);
	for_each_target(target, tracer) {
		for (size_t i = 0; i < target->code.count; i++)
			needed[target->code.modules[i].module->index] = true;
		for (size_t i = 0; i < target->tried_count; i++)
			needed[target->tried[i].module->index] = true;
	}
	for (size_t i = 0; i < tracer->shared_probes.count; i++)
		needed[tracer->shared_probes.files[i].module->index] = true;
	if (ingest_close_files(tracer->ingest, needed))
		unit_function_keep(&tracer->unit_function, needed);
	tracer->next_file_closing = now() + FILE_CLOSING_INTERVAL;
}

void tracer_tick(struct tracer *tracer, enum tick tick)
{
	const struct watcher *watcher = &tracer->options.watcher;
	SCOPED struct target **due = NULL;
	uint64_t time = now();
	size_t count = 0;

	for_each_target(target, tracer) {
		if (tick == TICK_QUICK && !needs_quick_tick(target, time))
			continue;
		*APPEND(due, count) = target;
		if (tick != TICK_SIZES && target->heap.wanted)
			check_probes(target);
	}

	SCOPED struct size_sample *samples = measure(tracer, due, count);

	for (size_t i = 0; tick != TICK_SIZES && watcher->on_tick && i < count; i++) {
		struct target_status status = target_read_status(due[i], &samples[i].state);

		due[i]->overhead_debt = 0;
		due[i]->is_watched_closely = watcher->on_tick(watcher->context, &status);
	}
	if (tick == TICK_FULL && now() >= tracer->next_file_closing)
		close_unused_files(tracer);
}
