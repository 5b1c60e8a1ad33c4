#include "user/ingest/snapshots.h"

#include "user/base/text.h"
#include "user/base/units.h"
#include "user/ingest/ingest.h"
#include "user/ingest/page_scan.h"
#include "user/ingest/pool_rows.h"
#include "user/ingest/untraced_children.h"
#include "user/process/match.h"
#include "user/profile/gather.h"
#include "user/profile/snapshot_take.h"
#include "user/profile/trend.h"

#include <assert.h>
#include <errno.h>
#include <malloc.h>
#include <string.h>

/* A live image, and what is needed to look at its process from another thread. */
struct live_process {
	uint64_t serial;
	struct process process;
	struct module **modules; /* none of which is closed while there is a snapshot */
	size_t module_count;
};

/* The ingest thread fills in all but the scope. */
struct profile_copy {
	struct scope scope;
	struct run run;
	struct snapshot *snapshot;
	struct live_process *live;
	size_t live_count;
};

/* The kernel does not say whose event it skipped, so it counts against every process. */
static void count_skipped_runs(struct recorder *recorder)
{
	uint64_t skipped = capture_skipped_runs(recorder->capture) - recorder->skipped_runs;

	recorder->skipped_runs += skipped;
	for_each_live(recording, recorder, 0)
		recording->image->views[recorder->pages ? VIEW_PAGES : VIEW_HEAP]
			.losses.counts[LOSS_EVENTS] += skipped;
}

static struct live_process live_process_of(const struct recording *recording)
{
	struct live_process live = {
		.serial = recording->image->facts.serial,
		.process = process_duplicate(&recording->process),
	};

	for (size_t i = 0; i < recording->code.seen_count; i++)
		*APPEND(live.modules, live.module_count) = recording->code.seen[i].module;
	return live;
}

static void copy_profile(struct recorder *recorder, struct profile_copy *copy)
{
	copy->run = recorder->run;
	count_skipped_runs(recorder);
	recorder_read_counters(recorder);
	for (struct image *image = recorder->profile->images; image; image = image->next)
		image->facts.probe_time = prices_total(&copy->run.prices, image->facts.expenses);
	copy->snapshot = snapshot_take(recorder->profile, copy->run.stopped ?: now(), copy->scope);
	copy->snapshot->began = copy->run.began;
	for_each_live(recording, recorder, copy->scope.pid)
		if (!copy->scope.brief)
			*APPEND(copy->live, copy->live_count) = live_process_of(recording);
}

struct loan {
	bool final;
	size_t bytes; /* first those that are wanted, then those that were lent */
};

void snapshots_handle(struct recorder *recorder, const struct message *message)
{
	struct loan *loan = message->loan;

	if (message->type == MESSAGE_COPY_PROFILE)
		copy_profile(recorder, message->copy);
	else
		loan->bytes = (loan->final ? profile_lend_all : profile_lend)(recorder->profile,
									      loan->bytes);
}

/* The rest runs on the thread that wants the snapshot. */

/* NULL for an image that has ended. */
static struct live_process *live_process_in(const struct profile_copy *copy,
					    const struct image_snapshot *image)
{
	for (size_t i = 0; i < copy->live_count; i++)
		if (copy->live[i].serial == image->facts.serial)
			return &copy->live[i];
	return NULL;
}

static uint64_t own_memory(const struct ingest *ingest)
{
	return own_anonymous_bytes() + map_sizes_bytes(&ingest->options.plan.maps);
}

/* How much memory the names and the helper may take together. */
static size_t borrow(struct ingest *ingest, bool final)
{
	struct loan loan = { final, ingest->options.plan.report };

	ingest_send(ingest, (struct message){ MESSAGE_BORROW, .loan = &loan });
	return loan.bytes;
}

static void note_gaps(struct snapshot *snapshot, bool heap_wanted)
{
	size_t without_heap = 0;
	int pid = 0;

	for_each_image(image, snapshot) {
		if (heap_wanted && !image_has_view(image, VIEW_HEAP) && !without_heap++)
			pid = image->facts.pid;
		for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
			if (image->facts.runtime_lacks[id])
				snapshot_note(snapshot,
					      xasprintf("pid %d has no %s frames: its %s does not "
							"export %s as %s do",
							image->facts.pid,
							runtime_kinds[id].language,
							runtime_kinds[id].name,
							image->facts.runtime_lacks[id],
							runtime_kinds[id].known_versions));
	}

	SCOPED char *others = xasprintf(", like %zu more,", without_heap - 1);

	if (without_heap)
		snapshot_note(snapshot,
			      xasprintf("pid %d%s has no heap view: no allocator was found in it "
					"(see -O and -S), or it could not be probed",
					pid, without_heap > 1 ? others : ""));
}

/* Closes the processes. */
static void read_live_processes(const struct profile_copy *copy)
{
	struct snapshot *snapshot = copy->snapshot;
	struct process_status most_hugetlb = { 0 };

	for_each_image(image, snapshot) {
		struct live_process *live = live_process_in(copy, image);
		struct process_status status;

		if (!live)
			continue;
		if (snapshot->ranks_processes)
			process_read_service(&live->process, image->facts.service,
					     sizeof(image->facts.service));
		if (process_read_status(&live->process, &status))
			memcpy(image->facts.name, status.name, sizeof(status.name));
		if (status.hugetlb_bytes > most_hugetlb.hugetlb_bytes)
			most_hugetlb = status;
		process_close(&live->process);
	}
	if (most_hugetlb.hugetlb_bytes)
		snapshot_note(
			snapshot,
			xasprintf("pid %d has %s in hugetlb pages, which count neither as RSS "
				  "nor as resident",
				  most_hugetlb.pid, format_size(most_hugetlb.hugetlb_bytes).text));
}

/* A heap view that was wanted may be missing because the only allocator is one without symbols. */
static void look_for_unprobed_growth(struct ingest *ingest, const struct profile_copy *copy,
				     struct image_snapshot *image)
{
	bool has_heap = image_has_view(image, VIEW_HEAP);

	if (copy->scope.brief || !(has_heap || ingest->options.expects_heap))
		return;

	const struct live_process *live = live_process_in(copy, image);
	struct sources sources = {
		.image = image,
		.modules = ingest->modules,
		.fingerprints = &ingest->fingerprints,
		.mapped = live ? live->modules : NULL,
		.mapped_count = live ? live->module_count : 0,
	};

	if (has_heap || !sources_have_allocator(&sources))
		unprobed_judge(copy->snapshot, image, sources_find, &sources);
}

/* Under --view heap, the pages view is shown only in place of a heap that could not be probed. */
static void settle_views(struct ingest *ingest, const struct profile_copy *copy)
{
	struct snapshot *snapshot = copy->snapshot;

	for_each_image(image, snapshot) {
		look_for_unprobed_growth(ingest, copy, image);
		if (image_has_unprobed_growth(image)) {
			snapshot->losses.counts[LOSS_COVERAGE]++;
		} else if (!ingest->options.capture_options->pages) {
			for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
				snapshot->losses.counts[loss] -=
					image->views[VIEW_PAGES].losses.counts[loss];
			image_drop_view(image, VIEW_PAGES);
		}
	}
}

static void give_room_back(void *context)
{
	struct ingest *ingest = context;

	total_budget_end_snapshot(ingest->total);
	sem_post(&ingest->room);
}

struct snapshot *ingest_snapshot(struct ingest *ingest, bool final, struct scope scope)
{
	const struct capture_options *options = ingest->options.capture_options;
	struct profile_copy copy = { .scope = scope };

	TEMP_FAILURE_RETRY(sem_wait(&ingest->room));
	ingest->is_last = final;
	pthread_mutex_lock(&ingest->one_scan);
	if (!scope.brief) {
		ingest_check_regions(ingest, scope.pid);
		page_scan_for_snapshot(ingest, scope.pid);
	}
	ingest_send(ingest, (struct message){ MESSAGE_COPY_PROFILE, .copy = &copy });
	pthread_mutex_unlock(&ingest->one_scan);

	struct snapshot *snapshot = copy.snapshot;

	assert(snapshot);
	snapshot->on_destroyed = give_room_back;
	snapshot->context = ingest;
	snapshot->timed = options->timed;
	if (ingest->options.unit_function)
		snapshot->unit_function = text_printable(ingest->options.unit_function);
	snapshot->final = final;
	snapshot->sample_rate = options->sample_rate;
	snapshot->wall_time = time(NULL);
	snapshot->sizes_limited = options->min_size || options->max_size != UINT64_MAX;
	read_live_processes(&copy);
	symbolizer_merge(ingest->options.symbolizer, ingest->modules, snapshot,
			 scope.brief ? 0 : borrow(ingest, false));
	snapshot_gather(snapshot);
	snapshot_judge(snapshot);
	settle_views(ingest, &copy);
	for (size_t i = 0; i < copy.live_count; i++)
		free(copy.live[i].modules);
	free(copy.live);
	note_gaps(snapshot, ingest->options.expects_heap);
	if (copy.run.omits_children && !scope.brief)
		untraced_children_note(snapshot, &copy.run.descendants);
	if (snapshot->unit_function && !copy.run.has_found_unit)
		snapshot_note(snapshot, xasprintf("--per found no function '%s': it is misspelt, "
						  "inlined, or in a stripped file",
						  snapshot->unit_function));
	snapshot->own_memory = own_memory(ingest);
	return snapshot;
}

void ingest_name(struct ingest *ingest, struct selection *selection)
{
	struct total_budget *total = ingest->total;

	malloc_trim(0);
	selection->own_memory = own_memory(ingest);
	symbolizer_name(ingest->options.symbolizer, ingest->modules, selection,
			borrow(ingest, ingest->is_last));
	pool_rows_mark(selection, ingest->modules, &ingest->fingerprints);
	/* The helper is done, but a format may keep a copy of each name, or two. */
	total->lent = MIN(atomic_load(&total->lent), 2 * names_size(selection->snapshot->names));
	selection->own_memory = MAX(selection->own_memory, own_memory(ingest));
}
