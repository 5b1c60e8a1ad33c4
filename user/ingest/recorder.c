#include "user/ingest/recorder.h"

#include "user/allocators/glibc/arenas.h"
#include "user/process/match.h"
#include "user/remote/kinds.h"

#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

/* An exec takes the old program's memory away before it is announced, which can take this long. */
#define LEAVING_TIME (10 * SECOND)

/* A process that is exiting or running another program may seem to shrink by this part, as the
 * kernel's counters are rough. */
#define SHRINKING_SHARE 16

static void withdraw_handles(void *stack_traces)
{
	cache_clear(stack_traces);
}

void recorder_init(struct recorder *recorder, const struct ingest_options *options)
{
	const struct memory_plan *plan = &options->plan;
	const struct capture_options *filter = options->capture_options;
	uint64_t random = now();
	struct profile *profile = profile_create(&(struct profile_options){
		.page_size = page_bytes(),
		.budget_bytes = plan->tables,
		.min_scratch = plan->min_scratch,
		.measure = own_anonymous_bytes,
		.max_ended_images = plan->max_ended_images,
		.min_age = options->min_age,
		.is_shared = filter->finds_processes,
		.filtered = filter->min_size || filter->max_size != UINT64_MAX ||
			    filter->sample_rate > 1,
		.list_blocks = options->list_blocks,
		.seed = random_next(&random),
		.withdraw_handles = withdraw_handles,
		.context = &recorder->stack_traces,
	});
	struct total_budget *total = &profile->total;

	*recorder = (struct recorder){
		.slots = NEW_ARRAY(struct recording *, plan->maps.processes),
		.slot_count = plan->maps.processes,
		.capture = options->capture,
		.profile = profile,
		.modules = modules_create(plan->max_modules, options->allocators),
		.code_budget = { .limit = plan->code, .total = total },
		.unwinder = unwinder_create(
			capture_rules(options->capture),
			(struct budget){ .limit = plan->runtime_frames, .total = total }),
		.payloads.budget = { .limit = plan->payloads, .total = total },
		.stack_traces = capture_stack_traces(options->capture),
		.observer = options->observer,
		.pages = filter->pages,
		.keeps_replaced = options->keeps_replaced,
		.random = random_next(&random),
		.changed = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
}

void recorder_deinit(struct recorder *recorder)
{
	free(recorder->slots);
	free(recorder->run.descendants.all);
	announcements_deinit(&recorder->announcements);
	payloads_clear(&recorder->payloads);
	/* The traces hold the frames that the unwinder has named for runtimes, which draw on the
	 * profile's budget. */
	profile_empty(recorder->profile);
	unwinder_destroy(recorder->unwinder);
	profile_destroy(recorder->profile);
	modules_destroy(recorder->modules);
	close_scoped(&recorder->changed);
}

struct recording *recorder_next_live(const struct recorder *recorder, uint32_t slot, int pid)
{
	for (; slot < recorder->slot_count; slot++) {
		struct recording *recording = recorder->slots[slot];

		if (recording && recording->image && (!pid || recording->process.pid == pid))
			return recording;
	}
	return NULL;
}

struct image *recording_last_image(const struct recording *recording)
{
	struct image *image = recording->recorder->profile->images;

	while (image && image->facts.serial != recording->serial)
		image = image->next;
	return image;
}

struct recorded_state recording_state(const struct recording *recording)
{
	if (!recording->image)
		return recording->final_state;

	const struct image_facts *facts = &recording->image->facts;
	struct recorded_state state = { recording->slot, facts->number,
					.anchor_gone = recording->anchor_gone };

	memcpy(state.name, facts->name, sizeof(state.name));
	memcpy(state.allocators, facts->allocators, sizeof(state.allocators));
	return state;
}

static void note_change(struct recording *recording)
{
	if (!recording->has_changed)
		eventfd_write(recording->recorder->changed, 1);
	recording->has_changed = true;
}

struct changes recorder_take_changes(struct recorder *recorder)
{
	struct changes changes = { .announcements = recorder->announcements };
	struct announcements *taken = &changes.announcements, *kept = &recorder->announcements;
	eventfd_t count;

	eventfd_read(recorder->changed, &count);
	*kept = (struct announcements){ 0 };
	for (uint32_t slot = 0; slot < recorder->slot_count; slot++) {
		struct recording *recording = recorder->slots[slot];

		if (!recording)
			continue;
		if (recording->has_changed)
			*APPEND(changes.processes, changes.count) = recording_state(recording);
		recording->has_changed = false;
		for (struct victim *own;
		     (own = announcements_find_victim(taken, recording->process.pid));) {
			*APPEND(kept->victims, kept->victim_count) = *own;
			*own = taken->victims[--taken->victim_count];
		}
	}
	return changes;
}

void recording_check_for_oom_kill(struct recording *recording)
{
	struct announcements *announcements = &recording->recorder->announcements;
	struct victim *victim = announcements_find_victim(announcements, recording->process.pid);
	struct image *image = recording_last_image(recording);

	if (!victim)
		return;
	free(victim->cgroup);
	*victim = announcements->victims[--announcements->victim_count];
	recording->final_state.ending = (struct ending){ END_OOM, SIGKILL };
	if (image)
		image->facts.ending = recording->final_state.ending;
}

static void adopt_mapping(void *image, const struct mapping *mapping, enum memory_kind kind)
{
	regions_adopt(&((struct image *)image)->regions,
		      &(struct new_region){
			      .start = mapping->start,
			      .length = mapping->end - mapping->start,
			      .stack = BEFORE_TRACING,
			      .kind = kind,
			      .path = kind == MEMORY_FILE ? mapping->path : NULL,
			      .is_segment = mapping_is_segment(mapping),
			      .offset = mapping->file_offset,
		      });
}

bool recording_note_size(struct recording *recording, const struct process_size *size,
			 uint64_t time)
{
	struct image_facts *facts = &recording->image->facts;
	uint64_t known = facts->size.anonymous_bytes + facts->size.swap_bytes;
	bool is_leaving = size->is_killed || (recording->leaving_time &&
					      time < recording->leaving_time + LEAVING_TIME);

	if (is_leaving &&
	    size->anonymous_bytes + size->swap_bytes < known - known / SHRINKING_SHARE)
		return false;
	if (time > recording->size_time) {
		facts->size = memory_size_of(size);
		recording->size_time = time;
		recording->has_last_scan = false;
	}
	return true;
}

/* /proc may be ahead of the ring. The records still to come overlay what is read here. */
static void begin_image(struct recording *recording, unsigned number, struct heap_choice heap,
			uint64_t time)
{
	struct recorder *recorder = recording->recorder;
	struct image *image =
		profile_begin_image(recorder->profile, recording->process.pid, number, time);
	struct process_status status;

	recording->image = image;
	recording->serial = image->facts.serial;
	recording->leaving_time = recording->next_scan = recording->largest_scanned = 0;
	recording->size_time = time;
	recording->has_last_scan = false;
	process_read_status(&recording->process, &status);
	memcpy(image->facts.name, status.name, sizeof(status.name));
	image->facts.size = memory_size_of(&status.size);
	image->facts.anonymous_at_start = status.size.anonymous_bytes;
	if (recorder->profile->options.is_shared)
		process_read_service(&recording->process, image->facts.service,
				     sizeof(image->facts.service));
	recording->code = (struct code_map){
		.ranges.budget = &recorder->code_budget,
		.modules = recorder->modules,
		.process = &recording->process,
		.latest_image = &recording->shared->image,
		.image = number,
	};
	code_map_read(&recording->code, time);
	if (recording->code.seen_count)
		image->facts.program = frame_in_module(recording->code.seen->module->index, 0);
	image->facts.gated = heap.gated;
	image->facts.sample_bytes = heap.sample_bytes;
	recording->runtimes = (struct runtimes){ .code = &recording->code,
						 .published = capture_layouts(recorder->capture,
									      recording->slot) };
	runtimes_prepare_early(&recording->runtimes);
	image->facts.traced_from[VIEW_PAGES] = time;
	if (code_map_is_current(&recording->code))
		kinds_visit(&recording->process, glibc_arena_end, adopt_mapping, image);
	recording_review_modules(recording);
}

struct recording *recorder_add(struct recorder *recorder, struct process process,
			       enum arrival arrival, struct heap_choice heap)
{
	/* Slots are reused as late as can be, since a record may still be on its way for one. */
	while (recorder->slots[recorder->next_slot])
		recorder->next_slot = (recorder->next_slot + 1) % recorder->slot_count;

	uint32_t slot = recorder->next_slot;
	struct recording *recording = recorder->slots[slot] = NEW(struct recording);
	uint64_t began = recorder->run.began;

	recorder->next_slot = (slot + 1) % recorder->slot_count;
	*recording = (struct recording){ recorder, slot, process,
					 capture_process(recorder->capture, slot),
					 .is_fork = arrival == ARRIVAL_FORK };
	capture_add_process(recorder->capture, slot, process.pid, random_next(&recorder->random));
	begin_image(recording, 0, heap, now());
	recording->image->facts.from_start = arrival == ARRIVAL_EXEC;

	/* If it started during the run, the report says for how long it went untraced. */
	uint64_t age = arrival == ARRIVAL_RUNNING && began ? process_age(&process) : 0;

	if (age && age < now() - began + PROCESS_AGE_ERROR)
		recording->image->facts.untraced = age;
	return recording;
}

void recording_remove(struct recording *recording, bool keeps_image)
{
	struct recorder *recorder = recording->recorder;
	struct image *image = recording_last_image(recording);

	if (image && (recording->image || !keeps_image))
		profile_discard_image(image);
	capture_remove_process(recorder->capture, recording->slot, recording->process.pid);
	recorder->slots[recording->slot] = NULL;
	runtimes_deinit(&recording->runtimes);
	code_map_deinit(&recording->code);
	free(recording->probed);
	free(recording);
}

static uint64_t read_counter(const volatile __u64 *counter, uint64_t *last)
{
	uint64_t before = *last;

	*last = *counter;
	return *last - before;
}

/* The events that BPF dropped from a view: new blocks or regions, releases, and the rest. */
static void count_dropped(struct view *view, uint64_t allocations, uint64_t releases,
			  uint64_t others)
{
	view->losses.counts[LOSS_ALLOCATION_EVENTS] += allocations;
	view->losses.counts[LOSS_RELEASE_EVENTS] += releases;
	view->losses.counts[LOSS_EVENTS] += allocations + releases + others;
}

static void read_counters(struct recording *recording)
{
	const volatile struct traced_process *shared = recording->shared;
	struct image_facts *facts = &recording->image->facts;
	struct view *heap = &recording->image->views[VIEW_HEAP],
		    *pages = &recording->image->views[VIEW_PAGES];
	uint64_t dropped[DROPPED_COUNT];

	for (enum dropped what = 0; what < DROPPED_COUNT; what++)
		dropped[what] = read_counter(&shared->dropped[what], &recording->dropped[what]);
	for (enum expense kind = 0; kind < EXPENSE_COUNT; kind++)
		facts->expenses[kind] +=
			read_counter(&shared->expenses[kind], &recording->expenses[kind]);
	facts->units += read_counter(&shared->units, &recording->units);
	facts->time_samples += read_counter(&shared->time_samples, &recording->time_samples);
	count_dropped(heap, dropped[DROPPED_ALLOCATION], dropped[DROPPED_RELEASE],
		      dropped[DROPPED_HEAP]);
	count_dropped(pages, dropped[DROPPED_MAPPING], dropped[DROPPED_UNMAPPING],
		      dropped[DROPPED_PAGES]);
	heap->losses.counts[LOSS_COVERAGE] += dropped[DROPPED_UNTRACED];
	if (!dropped[DROPPED_CODE])
		return;
	/* The code map cannot be trusted after a record of it was lost. */
	count_dropped(recording->recorder->pages ? pages : heap, 0, 0, dropped[DROPPED_CODE]);
	ranges_clear(&recording->code.ranges);
	code_map_read(&recording->code, now());
	recording_review_modules(recording);
}

void recorder_read_counters(struct recorder *recorder)
{
	for_each_live(recording, recorder, 0)
		read_counters(recording);
}

void recorder_check_drops(struct recorder *recorder)
{
	uint64_t drops = capture_drops(recorder->capture);

	if (drops != recorder->drops)
		recorder_read_counters(recorder);
	recorder->drops = drops;
}

void recording_end(struct recording *recording, struct ending ending, uint64_t time)
{
	const struct recorder *recorder = recording->recorder;
	const struct view *views = recording->image->views;

	read_counters(recording);
	recording->final_state = recording_state(recording);
	recording->final_state.ending = ending;
	/* Most forks only make way for another program. */
	if (ending.reason == END_EXEC &&
	    (!recorder->keeps_replaced ||
	     (recording->is_fork && !views[VIEW_HEAP].cost.total_count &&
	      !(recorder->pages && views[VIEW_PAGES].cost.total_count))))
		profile_discard_image(recording->image);
	else
		profile_end_image(recording->image, ending, time);
	recording->is_fork = false;
	recording->image = NULL;
	runtimes_deinit(&recording->runtimes);
	code_map_deinit(&recording->code);
	note_change(recording);
}

void recording_exec(struct recording *recording, const char *name, uint64_t time)
{
	const struct image_facts *old = &recording->image->facts;
	struct heap_choice heap = { .gated = old->gated, .sample_bytes = old->sample_bytes };
	unsigned number = old->number + 1;

	recording_end(recording, (struct ending){ .reason = END_EXEC }, time);
	if (heap.gated)
		recording->probed_count = 0; /* the gate has gone with the old image */
	begin_image(recording, number, heap, time);
	recording->image->facts.from_start = true;
	/* By the time that /proc was read, the new program may have been running for a while. */
	recording->image->facts.anonymous_at_start = 0;
	/* The kernel takes perf events off a process that gains privileges. */
	for (size_t i = 0; i < recording->code.seen_count; i++)
		if (recording->backend == BACKEND_PERF &&
		    recording->code.seen[i].module->status.st_mode & (S_ISUID | S_ISGID))
			recording_lose_anchor(recording);
	if (name)
		snprintf(recording->image->facts.name, THREAD_NAME_SIZE, "%.*s",
			 THREAD_NAME_SIZE - 1, name);
}

void recording_lose_anchor(struct recording *recording)
{
	if (recording->backend == BACKEND_PERF)
		recording->image->views[VIEW_HEAP].losses.counts[LOSS_COVERAGE]++;
	recording->anchor_gone = true;
	recording->probed_count = 0;
	note_change(recording);
}

static void credit_allocator(struct image *image, const struct seen_module *seen,
			     const struct probed_module *probed)
{
	struct image_facts *facts = &image->facts;
	const char *name = module_allocator(seen->module)->name;
	size_t length = strlen(facts->allocators);

	if (!facts->traced_from[VIEW_HEAP])
		facts->traced_from[VIEW_HEAP] = MAX(image->timeline.start, probed->since);
	if (!strstr(facts->allocators, name))
		snprintf(facts->allocators + length, sizeof(facts->allocators) - length, "%s%s",
			 length ? ", " : "", name);
	facts->untraced = MAX(facts->untraced, probed->since - MIN(probed->since, seen->time));
}

/* Tells the clock's samples where they may be in an allocator. */
static void share_allocator_code(struct recording *recording)
{
	size_t count = 0;

	for (size_t i = 0; i < recording->probed_count && count < MAX_ALLOCATOR_FILES; i++) {
		const struct module *module = recording->probed[i].module;
		uint64_t bias;

		if (!code_map_bias(&recording->code, module, &bias))
			continue;
		recording->shared->allocator_code[count].start = bias + module->segments->address;
		recording->shared->allocator_code[count++].length = module->segments->size;
	}
}

void recording_review_modules(struct recording *recording)
{
	for (size_t seen = 0; seen < recording->code.seen_count; seen++)
		for (size_t i = 0; i < recording->probed_count; i++)
			if (recording->probed[i].module == recording->code.seen[seen].module)
				credit_allocator(recording->image, &recording->code.seen[seen],
						 &recording->probed[i]);
	share_allocator_code(recording);
	note_change(recording);
}
