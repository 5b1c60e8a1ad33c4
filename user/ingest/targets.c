#include "user/ingest/targets.h"

#include "user/allocators/detect.h"
#include "user/base/clock.h"
#include "user/process/match.h"
#include "user/remote/kinds.h"

#include <string.h>
#include <sys/eventfd.h>

/* An exec takes the old program's memory away before it is announced, which can take this long. */
#define LEAVING_TIME (10 * SECOND)

/* A process that is leaving may seem to shrink by this part, as the kernel's counters are rough. */
#define SHRINKING_SHARE 16

struct target *targets_next(const struct targets *targets, uint32_t slot)
{
	while (slot < targets->slot_count && !targets->slots[slot])
		slot++;
	return slot < targets->slot_count ? targets->slots[slot] : NULL;
}

static void tell_news(struct targets *targets, struct target *target)
{
	if (target->has_news)
		return;
	target->has_news = true;
	target->next_news = targets->with_news;
	targets->with_news = target;
	eventfd_write(targets->news, 1);
}

struct target *targets_take_news(struct targets *targets)
{
	struct target *target = targets->with_news;

	if (target) {
		targets->with_news = target->next_news;
		target->has_news = false;
	}
	return target;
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

bool target_note_size(struct target *target, const struct process_size *size, uint64_t time)
{
	struct image_facts *facts = &target->image->facts;
	uint64_t known = facts->anonymous_bytes + facts->swap_bytes;
	bool is_leaving = size->is_killed ||
			  (target->leaving_time && time < target->leaving_time + LEAVING_TIME);

	if (is_leaving &&
	    size->anonymous_bytes + size->swap_bytes < known - known / SHRINKING_SHARE)
		return false;
	if (time > target->size_time) {
		facts_set_size(facts, memory_size_of(size));
		target->size_time = time;
		target->has_last_scan = false;
	}
	return true;
}

void target_choose_heap(struct target *target, struct heap_choice heap)
{
	target->heap = heap;
	target->shared->sample_bytes = heap.gated ? 0 : heap.sample_bytes;
	if (!target->image)
		return;
	target->image->facts.gated = heap.gated;
	target->image->facts.sample_bytes = heap.sample_bytes;
}

/* /proc may be ahead of the ring. The records still to come overlay what is read here. */
static void begin_image(struct targets *targets, struct target *target, unsigned number,
			uint64_t time)
{
	struct image *image =
		profile_begin_image(targets->profile, target->process.pid, number, time);
	struct process_status status;

	target->image = image;
	target->serial = image->facts.serial;
	target->leaving_time = target->next_scan = target->largest_scanned = 0;
	target->size_time = time;
	target->has_last_scan = false;
	process_read_status(&target->process, &status);
	memcpy(image->facts.name, status.name, sizeof(status.name));
	facts_set_size(&image->facts, memory_size_of(&status.size));
	image->facts.anonymous_at_start = status.size.anonymous_bytes;
	if (targets->profile->options.is_shared)
		process_read_service(&target->process, image->facts.service,
				     sizeof(image->facts.service));
	target->code = (struct code_map){
		.ranges.budget = &targets->code_budget,
		.modules = targets->modules,
		.process = &target->process,
		.latest_image = &target->shared->image,
		.image = number,
	};
	code_map_read(&target->code, time);
	if (target->code.seen_count)
		image->facts.program = frame_in_module(target->code.seen->module->index, 0);
	target_choose_heap(target, target->heap);
	target->java = (struct java){ .code = &target->code,
				      .shared = capture_jvm(targets->capture, target->slot) };
	java_prepare_early(&target->java);
	image->facts.traced_from[VIEW_PAGES] = time;
	if (code_map_is_current(&target->code))
		kinds_visit(&target->process, adopt_mapping, image);
	target_review_modules(targets, target);
}

struct target *targets_add(struct targets *targets, const struct process *process, bool is_fork)
{
	uint32_t slot = targets->next_slot;

	while (targets->slots[slot])
		if ((slot = (slot + 1) % targets->slot_count) == targets->next_slot)
			return NULL;
	targets->next_slot = (slot + 1) % targets->slot_count;

	struct target *target = targets->slots[slot] = NEW(struct target);

	target->slot = slot;
	target->is_fork = is_fork;
	target->process = process_duplicate(process);
	target->shared = capture_add_process(targets->capture, slot, process->pid,
					     random_next(&targets->random));
	begin_image(targets, target, 0, now());
	return target;
}

void targets_remove(struct targets *targets, struct target *target, bool keep_last_image)
{
	struct target **link = &targets->with_news;
	struct image *image = targets->profile->images;

	while (*link && *link != target)
		link = &(*link)->next_news;
	if (*link)
		*link = target->next_news;
	while (image && image->facts.serial != target->serial)
		image = image->next;
	if (image && (target->image || !keep_last_image))
		profile_discard_image(image);
	capture_remove_process(targets->capture, target->slot, target->process.pid);
	targets->slots[target->slot] = NULL;
	java_deinit(&target->java);
	code_map_deinit(&target->code);
	process_close(&target->process);
	free(target->probed);
	free(target);
}

static uint64_t read_counter(const volatile __u64 *counter, uint64_t *last)
{
	uint64_t before = *last;

	*last = *counter;
	return *last - before;
}

static void count_loss(struct target *target, enum view_kind view, uint64_t count)
{
	target->image->views[view].losses.counts[LOSS_EVENTS] += count;
}

static void count_loss_of(struct target *target, enum view_kind view, enum loss kind,
			  uint64_t count)
{
	count_loss(target, view, count);
	target->image->views[view].losses.counts[kind] += count;
}

/* The code map cannot be trusted after a record of it was lost. */
static void lose_code(struct targets *targets, struct target *target, uint64_t count)
{
	if (!count)
		return;
	count_loss(target, targets->pages ? VIEW_PAGES : VIEW_HEAP, count);
	ranges_clear(&target->code.ranges);
	code_map_read(&target->code, now());
	target_review_modules(targets, target);
}

static void read_counters(struct targets *targets, struct target *target)
{
	uint64_t dropped[DROPPED_COUNT];

	for (enum dropped what = 0; what < DROPPED_COUNT; what++)
		dropped[what] =
			read_counter(&target->shared->dropped[what], &target->dropped[what]);
	for (enum expense expense = 0; expense < EXPENSE_COUNT; expense++)
		target->image->facts.expenses[expense] += read_counter(
			&target->shared->expenses[expense], &target->expenses[expense]);
	target->image->facts.units += read_counter(&target->shared->units, &target->units);
	target->image->facts.time_samples +=
		read_counter(&target->shared->time_samples, &target->time_samples);
	count_loss_of(target, VIEW_HEAP, LOSS_ALLOCATION_EVENTS, dropped[DROPPED_ALLOCATION]);
	count_loss_of(target, VIEW_HEAP, LOSS_RELEASE_EVENTS, dropped[DROPPED_RELEASE]);
	count_loss(target, VIEW_HEAP, dropped[DROPPED_HEAP]);
	target->image->views[VIEW_HEAP].losses.counts[LOSS_COVERAGE] += dropped[DROPPED_UNTRACED];
	count_loss_of(target, VIEW_PAGES, LOSS_ALLOCATION_EVENTS, dropped[DROPPED_MAPPING]);
	count_loss_of(target, VIEW_PAGES, LOSS_RELEASE_EVENTS, dropped[DROPPED_UNMAPPING]);
	count_loss(target, VIEW_PAGES, dropped[DROPPED_PAGES]);
	lose_code(targets, target, dropped[DROPPED_CODE]);
}

void targets_read_counters(struct targets *targets)
{
	for_each_target(target, targets)
		if (target->image)
			read_counters(targets, target);
}

void targets_check_drops(struct targets *targets)
{
	uint64_t drops = capture_drops(targets->capture);

	if (drops != targets->drops)
		targets_read_counters(targets);
	targets->drops = drops;
}

void target_end(struct targets *targets, struct target *target, struct ending ending, uint64_t time)
{
	const struct view *views = target->image->views;

	read_counters(targets, target);
	target->ending = ending;
	/* Most forks only make way for another program. */
	if (ending.reason == END_EXEC &&
	    (!targets->keeps_replaced || (target->is_fork && !views[VIEW_HEAP].cost.total_count &&
					  !(targets->pages && views[VIEW_PAGES].cost.total_count))))
		profile_discard_image(target->image);
	else
		profile_end_image(target->image, ending, time);
	target->is_fork = false;
	target->image = NULL;
	java_deinit(&target->java);
	code_map_deinit(&target->code);
	tell_news(targets, target);
}

void target_exec(struct targets *targets, struct target *target, const char *name, uint64_t time)
{
	unsigned number = target->image->facts.number + 1;

	target_end(targets, target, (struct ending){ .reason = END_EXEC }, time);
	if (target->heap.gated)
		target->probed_count = 0; /* the gate has gone with the old image */
	begin_image(targets, target, number, time);
	target->image->facts.from_start = true;
	/* By the time that /proc was read, the new program may have been running for a while. */
	target->image->facts.anonymous_at_start = 0;
	/* The kernel takes perf events off a process that gains privileges. */
	for (size_t i = 0; i < target->code.seen_count; i++)
		if (target->anchor.backend == BACKEND_PERF &&
		    target->code.seen[i].module->status.st_mode & (S_ISUID | S_ISGID))
			target_lose_anchor(targets, target);
	if (name)
		snprintf(target->image->facts.name, THREAD_NAME_SIZE, "%.*s", THREAD_NAME_SIZE - 1,
			 name);
}

void target_lose_anchor(struct targets *targets, struct target *target)
{
	if (target->anchor.backend == BACKEND_PERF)
		target->image->views[VIEW_HEAP].losses.counts[LOSS_COVERAGE]++;
	target->anchor_gone = true;
	target->probed_count = 0;
	tell_news(targets, target);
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
static void share_allocator_code(struct target *target)
{
	size_t count = 0;

	for (size_t i = 0; i < target->probed_count && count < MAX_ALLOCATOR_FILES; i++) {
		const struct module *module = target->probed[i].module;
		uint64_t bias;

		if (!code_map_bias(&target->code, module, &bias))
			continue;
		target->shared->allocator_code[count].start = bias + module->segments->address;
		target->shared->allocator_code[count++].length = module->segments->size;
	}
}

void target_review_modules(struct targets *targets, struct target *target)
{
	for (size_t seen = 0; seen < target->code.seen_count; seen++)
		for (size_t i = 0; i < target->probed_count; i++)
			if (target->probed[i].module == target->code.seen[seen].module)
				credit_allocator(target->image, &target->code.seen[seen],
						 &target->probed[i]);
	share_allocator_code(target);
	tell_news(targets, target);
}
