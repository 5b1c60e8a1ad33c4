/* Looking after targets as they run: what they load, how large they are, and their ends. */
#include "user/base/clock.h"
#include "user/control/guard_client.h"
#include "user/control/page_scan.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/sysinfo.h>

#define EVENTS_AT_ONCE 64
#define RECLAIMING_INTERVAL (5 * SECOND)
#define IDLE_LOOKS_PER_READING 6

void tracer_warn_if_alive(struct tracer *tracer, const struct process *process, struct error *error)
{
	/* For want of a thread, it is tried again. */
	if (error && error->number != ESRCH && process_live_thread(process))
		tracer->options.warn(error);
	else
		error_destroy(error);
}

static void update_probes(struct tracer *tracer, struct attached *attached)
{
	if (attached->heap.wanted || attached->is_ours)
		tracer_warn_if_alive(tracer, &attached->target->process,
				     probing_update(tracer, attached));
}

void tracer_catch_up(struct tracer *tracer, pid_t pid, bool released)
{
	struct attached *attached = tracer_find(tracer, pid);

	if (!attached)
		return;
	attached->held = true;
	update_probes(tracer, attached);
	attached->held = !released;
}

static void copy_facts(struct attached *attached)
{
	const struct image *image = attached->target->image;

	if (!image)
		return;
	attached->last_image = image->facts.number;
	memcpy(attached->name, image->facts.name, sizeof(attached->name));
}

static struct sighting sighting_of(struct attached *attached)
{
	return (struct sighting){
		.process = &attached->target->process,
		.time = now(),
		.image = attached->last_image,
		.name = attached->name,
		.size = attached->size,
		.heap = attached->heap,
		.overhead_debt = attached->overhead_debt,
		.note = &attached->note,
	};
}

struct parting {
	struct attached *attached;
	bool has_ended, keeps_image;
	struct ending ending;
};

/* An exit comes as a record, unless the process ended just as it was added, or the ring was full.
 */
static void learn_ending(struct targets *targets, void *context)
{
	struct parting *parting = context;
	struct target *target = parting->attached->target;

	copy_facts(parting->attached);
	if (target->image && parting->has_ended)
		target_end(targets, target, (struct ending){ .reason = END_UNKNOWN }, now());
	if (!target->image)
		strangers_correct_ending(targets, target);
	parting->ending = target->image ? (struct ending){ END_NOT_YET, 0 } : target->ending;
}

static void remove_target(struct targets *targets, void *context)
{
	const struct parting *parting = context;

	targets_remove(targets, parting->attached->target, parting->keeps_image);
}

/* If this fails, one stray event may still come, which tracer_tend() finds no target for. */
static void stop_awaiting(const struct tracer *tracer, const struct process *process)
{
	if (epoll_ctl(tracer->epoll, EPOLL_CTL_DEL, process->pidfd, NULL) && errno != ENOENT)
		tracer->options.warn(error_from_errno("The report is not affected.",
						      "cannot stop watching pid %d with epoll",
						      process->pid));
}

void tending_let_go(struct tracer *tracer, struct attached *attached, bool has_ended)
{
	const struct watcher *watcher = &tracer->options.watcher;
	struct parting parting = { attached, has_ended, .keeps_image = has_ended };
	struct links links = { 0 };

	if (attached->heap.wanted && has_ended)
		overhead_watch(tracer, attached, false);
	stop_awaiting(tracer, &attached->target->process);
	probing_take_links(attached, &links);
	links_abandon(&links);
	guarding_retire(tracer, attached);
	drain_call(tracer->drain, learn_ending, &parting);
	if (watcher->part) {
		struct sighting sighting = sighting_of(attached);

		parting.keeps_image = watcher->part(watcher->context, &sighting, parting.ending);
	}
	drain_call(tracer->drain, remove_target, &parting);
	tracer->attached[attached->index] = tracer->attached[--tracer->attached_count];
	tracer->attached[attached->index]->index = attached->index;
	free(attached->mapped);
	free(attached->tried);
	free(attached);
}

struct news {
	struct attached **of;
	size_t count;
	struct strangers strangers;
};

static void collect_news(struct targets *targets, void *context)
{
	struct news *news = context;

	for (struct target *target; (target = targets_take_news(targets));) {
		*APPEND(news->of, news->count) = target->attached;
		copy_facts(target->attached);
	}
	news->strangers = strangers_take(targets);
}

static bool attend_to_news(struct tracer *tracer)
{
	const struct process_match *match = tracer->options.match;
	struct news news = { 0 };
	eventfd_t count;

	eventfd_read(tracer->targets.news, &count);
	drain_call(tracer->drain, collect_news, &news);
	for (size_t i = 0; i < news.count; i++) {
		struct attached *attached = news.of[i];
		const struct process *process = &attached->target->process;
		bool has_execed = attached->matched_image != attached->last_image;

		attached->matched_image = attached->last_image;
		if (process_has_ended(process))
			continue;
		if (match && has_execed && !match_has_name(match, process->pid)) {
			discovery_reconsider(&tracer->discovery, process->pid);
			tending_let_go(tracer, attached, false);
		} else {
			update_probes(tracer, attached);
		}
	}
	free(news.of);

	bool has_attached = discovery_meet_strangers(tracer, &news.strangers);

	strangers_deinit(&news.strangers);
	return has_attached;
}

static struct attached *find_ended(const struct tracer *tracer, int pidfd)
{
	for (size_t i = 0; i < tracer->attached_count; i++) {
		const struct process *process = &tracer->attached[i]->target->process;

		if (process->pidfd == pidfd && process_has_ended(process))
			return tracer->attached[i];
	}
	return NULL;
}

bool tracer_tend(struct tracer *tracer)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	int count = epoll_wait(tracer->epoll, events, EVENTS_AT_ONCE, 0);
	bool has_news = false;

	guarding_listen(tracer); /* before any target that it tells of is let go */
	for (int i = 0; i < count; i++) {
		struct attached *ended = find_ended(tracer, events[i].data.fd);

		if (ended)
			tending_let_go(tracer, ended, true);
		has_news |= events[i].data.fd == tracer->targets.news;
	}
	return has_news && attend_to_news(tracer);
}

/* Some of the targets. */
struct subset {
	struct attached *const *of;
	size_t count;
};

/* Should a signal kill a process, this is the last that older kernels let us know. */
static void note_sizes(struct targets *targets, void *context)
{
	const struct subset *subset = context;
	uint64_t time = now();

	for (size_t i = 0; i < subset->count; i++) {
		struct attached *attached = subset->of[i];
		struct image *image = attached->target->image;

		copy_facts(attached);
		if (!image || !attached->size.rss_bytes)
			continue;
		image_advance(image, time);
		target_note_size(attached->target, &attached->size, attached->size_read);
	}
}

/* A process that has not run has not grown, and that is far cheaper to tell than its size. The
 * kernel may have taken pages from it, so its size is still read now and then. */
static bool may_skip_reading(struct attached *attached)
{
	uint64_t before = attached->cpu_time;

	attached->cpu_time = process_cpu_time(&attached->target->process);
	return attached->cpu_time == before && ++attached->idle_looks % IDLE_LOOKS_PER_READING;
}

static void measure(struct tracer *tracer, struct subset subset)
{
	uint64_t began = now();
	struct sysinfo machine;
	bool swap_in_use = !sysinfo(&machine) && machine.freeswap != machine.totalswap;

	for (size_t i = 0; i < subset.count; i++) {
		struct attached *attached = subset.of[i];

		if (tracer->options.watcher.see && may_skip_reading(attached))
			continue;
		if (process_read_size(&attached->target->process, swap_in_use, &attached->size))
			attached->size_read = began;
	}
	drain_call(tracer->drain, note_sizes, &subset);
	scanning_refresh(tracer);
}

void tracer_measure(struct tracer *tracer)
{
	measure(tracer, (struct subset){ tracer->attached, tracer->attached_count });
}

static void watch_heap(struct tracer *tracer, struct attached *attached)
{
	const struct process *process = &attached->target->process;

	if (tracer->options.match && !match_has_cgroup(tracer->options.match, process->pid) &&
	    process_live_thread(process)) {
		probing_give_up(tracer, attached);
		return;
	}
	update_probes(tracer, attached);
	probing_count_dropped(tracer, attached);
	overhead_watch(tracer, attached, true);
}

static void look_at(struct tracer *tracer, struct subset subset)
{
	const struct watcher *watcher = &tracer->options.watcher;

	for (size_t i = 0; i < subset.count; i++)
		if (subset.of[i]->heap.wanted)
			watch_heap(tracer, subset.of[i]);
	measure(tracer, subset);
	for (size_t i = 0; watcher->see && i < subset.count; i++) {
		struct sighting sighting = sighting_of(subset.of[i]);

		subset.of[i]->overhead_debt = 0;
		subset.of[i]->is_watched_closely = watcher->see(watcher->context, &sighting);
	}
}

/* Each new target brings a glance of its own, so those that were seen a moment ago are left out. */
void tracer_glance(struct tracer *tracer)
{
	SCOPED struct attached **due = NULL;
	uint64_t time = now();
	size_t count = 0;

	for (size_t i = 0; i < tracer->attached_count; i++) {
		struct attached *attached = tracer->attached[i];

		if ((!attached->note || attached->heap.wanted || attached->is_watched_closely) &&
		    time - attached->size_read >= GLANCE_INTERVAL / 2)
			*APPEND(due, count) = attached;
	}
	look_at(tracer, (struct subset){ due, count });
}

void tracer_tick(struct tracer *tracer)
{
	look_at(tracer, (struct subset){ tracer->attached, tracer->attached_count });
	if (now() >= tracer->next_reclaiming) {
		reclaim_files(tracer);
		tracer->next_reclaiming = now() + RECLAIMING_INTERVAL;
	}
}

static void forget(struct targets *targets, void *time)
{
	profile_forget(targets->profile, *(const uint64_t *)time);
}

void tracer_forget(struct tracer *tracer, uint64_t time)
{
	drain_call(tracer->drain, forget, &time);
}
