/* Taking a snapshot, and completing it off the draining thread. */
#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/base/units.h"
#include "user/control/internal.h"
#include "user/control/page_scan.h"
#include "user/control/region_check.h"
#include "user/ingest/pool_rows.h"
#include "user/profile/room.h"

#include <malloc.h>
#include <string.h>

/* A live image, and what is needed to look at its process from another thread. */
struct living {
	uint64_t serial;
	struct process process;
	struct module **modules; /* none of which is closed while there is a snapshot */
	size_t module_count;
};

struct reading {
	struct tracer *tracer;
	struct scope scope;
	struct snapshot *snapshot;
	struct living *living;
	size_t living_count;
};

/* The kernel does not say whose event it skipped, so it counts against every process. */
static void count_skipped_runs(struct targets *targets)
{
	uint64_t skipped = capture_skipped_runs(targets->capture) - targets->skipped_runs;

	targets->skipped_runs += skipped;
	for_each_target(target, targets)
		if (target->image)
			target->image->views[targets->pages ? VIEW_PAGES : VIEW_HEAP]
				.losses.counts[LOSS_EVENTS] += skipped;
}

static struct living living_of(const struct target *target)
{
	struct living living = {
		.serial = target->image->facts.serial,
		.process = process_duplicate(&target->process),
	};

	for (size_t i = 0; i < target->code.seen_count; i++)
		*APPEND(living.modules, living.module_count) = target->code.seen[i].module;
	return living;
}

static void take(struct targets *targets, void *context)
{
	struct reading *reading = context;
	const struct tracer *tracer = reading->tracer;

	count_skipped_runs(targets);
	targets_read_counters(targets);
	for (struct image *image = targets->profile->images; image; image = image->next)
		image->facts.probe_time =
			prices_total(&tracer->reported_prices, image->facts.expenses);
	reading->snapshot =
		snapshot_take(targets->profile, tracer->stopped ?: now(), reading->scope);
	reading->snapshot->began = tracer->began;
	for_each_target(target, targets)
		if (target->image && !reading->scope.brief &&
		    (!reading->scope.pid || reading->scope.pid == target->process.pid))
			*APPEND(reading->living, reading->living_count) = living_of(target);
}

static int by_serial(const void *serial, const void *image)
{
	return COMPARE(((const struct image_facts *)image)->serial, *(const uint64_t *)serial);
}

/* As they were taken, the latest is first. */
static struct image_snapshot *image_of(const struct snapshot *snapshot, uint64_t serial)
{
	return bsearch(&serial, snapshot->images, snapshot->image_count, sizeof(*snapshot->images),
		       by_serial);
}

static uint64_t own_memory(const struct tracer *tracer)
{
	return own_anonymous_bytes() + map_sizes_bytes(&tracer->plan.maps);
}

struct loan {
	bool final;
	size_t bytes; /* first those that are wanted, then those that were lent */
};

static void lend(struct targets *targets, void *context)
{
	struct loan *loan = context;

	loan->bytes =
		(loan->final ? profile_lend_all : profile_lend)(targets->profile, loan->bytes);
}

/* How much memory the names and the helper may take together. */
static size_t borrow(struct tracer *tracer, bool final)
{
	struct loan loan = { final, tracer->plan.report };

	drain_call(tracer->drain, lend, &loan);
	return loan.bytes;
}

static void note_gaps(struct snapshot *snapshot, bool heap_wanted)
{
	size_t without_heap = 0;
	int pid = 0;

	for_each_image(image, snapshot) {
		if (heap_wanted && !image_has_view(image, VIEW_HEAP) && !without_heap++)
			pid = image->facts.pid;
		if (image->facts.java_problem)
			snapshot_note(
				snapshot,
				xasprintf("pid %d has no Java frames: its JVM does not export "
					  "%s as HotSpot 8 to 27 do",
					  image->facts.pid, image->facts.java_problem));
	}

	SCOPED char *others = xasprintf(", like %zu more,", without_heap - 1);

	if (without_heap)
		snapshot_note(snapshot,
			      xasprintf("pid %d%s has no heap view: no allocator was found in it "
					"(see -O and -S), or it could not be probed",
					pid, without_heap > 1 ? others : ""));
}

/* Closes the processes. */
static void read_living(struct snapshot *snapshot, struct living *all, size_t count)
{
	struct process_status most_hugetlb = { 0 };

	for (struct living *living = all; count--; living++) {
		struct image_snapshot *image = image_of(snapshot, living->serial);
		struct process_status status;

		if (snapshot->ranks_processes)
			process_read_service(&living->process, image->facts.service,
					     sizeof(image->facts.service));
		if (process_read_status(&living->process, &status))
			memcpy(image->facts.name, status.name, sizeof(status.name));
		if (status.hugetlb_bytes > most_hugetlb.hugetlb_bytes)
			most_hugetlb = status;
		process_close(&living->process);
	}
	if (most_hugetlb.hugetlb_bytes)
		snapshot_note(
			snapshot,
			xasprintf("pid %d has %s in hugetlb pages, which count neither as RSS "
				  "nor as resident",
				  most_hugetlb.pid, format_size(most_hugetlb.hugetlb_bytes).text));
}

static const struct living *living_in(const struct reading *reading,
				      const struct image_snapshot *image)
{
	for (size_t i = 0; i < reading->living_count; i++)
		if (reading->living[i].serial == image->facts.serial)
			return &reading->living[i];
	return NULL;
}

/* A heap view that was wanted may be missing because the only allocator is one without symbols. */
static void look_for_unprobed_growth(const struct reading *reading, struct image_snapshot *image)
{
	struct tracer *tracer = reading->tracer;
	bool has_heap = image_has_view(image, VIEW_HEAP);

	if (reading->scope.brief || !(has_heap || tracer->options.heap.wanted))
		return;

	const struct living *living = living_in(reading, image);
	struct sources sources = {
		.image = image,
		.modules = tracer->targets.modules,
		.fingerprints = &tracer->fingerprints,
		.mapped = living ? living->modules : NULL,
		.mapped_count = living ? living->module_count : 0,
	};

	if (has_heap || !sources_have_allocator(&sources))
		unprobed_judge(reading->snapshot, image, sources_find, &sources);
}

/* Under --view heap, the pages view is shown only in place of a heap that could not be probed. */
static void settle_views(const struct reading *reading)
{
	struct snapshot *snapshot = reading->snapshot;

	for_each_image(image, snapshot) {
		look_for_unprobed_growth(reading, image);
		if (image_has_unprobed_growth(image)) {
			snapshot->losses.counts[LOSS_COVERAGE]++;
		} else if (!reading->tracer->targets.pages) {
			for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
				snapshot->losses.counts[loss] -=
					image->views[VIEW_PAGES].losses.counts[loss];
			image_drop_view(image, VIEW_PAGES);
		}
	}
}

struct snapshot *tracer_snapshot(struct tracer *tracer, bool final, struct scope scope)
{
	const struct capture_options *options = &tracer->options.capture;
	struct reading reading = { tracer, scope, .snapshot = NULL };

	pthread_mutex_lock(&tracer->reading);
	if (!scope.brief) {
		checking_correct_regions(tracer, scope.pid);
		scanning_read_all(tracer, scope.pid);
	}
	drain_call(tracer->drain, take, &reading);

	struct snapshot *snapshot = reading.snapshot;

	snapshot->timed = options->timed;
	if (tracer->options.unit_function)
		snapshot->unit_function = text_printable(tracer->options.unit_function);
	snapshot->final = final;
	snapshot->sample_rate = options->sample_rate;
	snapshot->wall_time = time(NULL);
	snapshot->sizes_limited = options->min_size || options->max_size != UINT64_MAX;
	read_living(snapshot, reading.living, reading.living_count);
	symbolizer_merge(tracer->symbolizer, tracer->targets.modules, snapshot,
			 scope.brief ? 0 : borrow(tracer, false));
	snapshot_gather(snapshot);
	snapshot_judge(snapshot);
	settle_views(&reading);
	for (size_t i = 0; i < reading.living_count; i++)
		free(reading.living[i].modules);
	free(reading.living);
	note_gaps(snapshot, tracer->options.heap.wanted);
	if (tracer->names_children && !scope.brief)
		untraced_children_note(snapshot, &tracer->descendants_at_start);
	if (snapshot->unit_function && !tracer->has_found_unit)
		snapshot_note(snapshot, xasprintf("--per found no function '%s': it is misspelt, "
						  "inlined, or in a stripped file",
						  snapshot->unit_function));
	snapshot->own_memory = own_memory(tracer);
	return snapshot;
}

void tracer_name(struct tracer *tracer, struct snapshot *snapshot)
{
	struct pool *pool = &tracer->targets.profile->pool;

	malloc_trim(0);
	snapshot->own_memory = own_memory(tracer);
	symbolizer_name(tracer->symbolizer, tracer->targets.modules, snapshot,
			borrow(tracer, snapshot->final));
	pool_rows_mark(snapshot, tracer->targets.modules, &tracer->fingerprints);
	/* The helper is done, but a format may keep a copy of each name, or two. */
	pool->lent = MIN(atomic_load(&pool->lent), 2 * names_size(snapshot->names));
	snapshot->own_memory = MAX(snapshot->own_memory, own_memory(tracer));
}

void tracer_release(struct tracer *tracer, struct snapshot *snapshot)
{
	snapshot_destroy(snapshot);
	pool_end_snapshot(&tracer->targets.profile->pool);
	pthread_mutex_unlock(&tracer->reading);
}
