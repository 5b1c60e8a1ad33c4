#include "user/profile/regions.h"

#include "user/base/clock.h"

#include <string.h>

/* Each process keeps this many however full the pool is. */
#define MIN_REGIONS 48

/* Thinning at this level or below spares every region. */
#define LEVEL_OF_A_PAGE 12

/* After this long, no record of a call that began before a region was born is still to come. */
#define SETTLING_TIME (100 * MILLISECOND)

const char *memory_kind_key(enum memory_kind kind)
{
#define MEMORY_KIND_KEY(name, key, words) [name] = (key),
	static const char *const keys[] = { MEMORY_KINDS(MEMORY_KIND_KEY) };

	return keys[kind];
}

const char *memory_kind_words(enum memory_kind kind)
{
#define MEMORY_KIND_WORDS(name, key, words) [name] = (words),
	static const char *const all_words[] = { MEMORY_KINDS(MEMORY_KIND_WORDS) };

	return all_words[kind];
}

static size_t file_name_size(const char *path)
{
	return sizeof(struct file_name) + strlen(path) + 1;
}

static struct file_name *file_name_retain(struct file_name *name)
{
	if (name)
		atomic_fetch_add(&name->references, 1);
	return name;
}

struct file_name *file_name_create(const char *path)
{
	struct file_name *name = xcalloc(1, file_name_size(path));

	memcpy(name->path, path, strlen(path));
	return file_name_retain(name);
}

void file_name_release(struct file_name *name)
{
	if (name && atomic_fetch_sub(&name->references, 1) == 1)
		free(name);
}

/* Valid until the next call. */
static struct file_name *name_for(struct regions *regions, const char *path)
{
	if (!path)
		return NULL;
	if (!regions->last_file || strcmp(regions->last_file->path, path) != 0) {
		struct file_name *name = file_name_create(path);

		file_name_release(regions->last_file);
		regions->last_file = name;
	}
	return regions->last_file;
}

static void observe(void *context, const struct range *range, int sign)
{
	struct regions *regions = context;
	struct file_name *name = range->object;

	if (range->stack == BEFORE_TRACING)
		regions->older_bytes += sign * (range->end - range->start) * range->weight;
	else if (regions->view)
		stacks_hold(regions->stacks, range->stack, range->end - range->start, range->weight,
			    sign);
	if (!name)
		return;
	if (sign > 0 && !name->regions++) {
		budget_charge(&regions->budget, footprint(file_name_size(name->path)));
		file_name_retain(name);
	} else if (sign < 0 && !--name->regions) {
		budget_refund(&regions->budget, footprint(file_name_size(name->path)));
		file_name_release(name);
	}
}

void regions_init(struct regions *regions, struct stacks *stacks, struct view *view, uint64_t seed)
{
	*regions = (struct regions){
		.ranges = { .budget = &regions->budget, .observer = observe, .context = regions },
		.budget = budget_in(stacks->pool),
		.stacks = stacks,
		.view = view,
		.random = seed,
	};
}

void regions_deinit(struct regions *regions)
{
	regions->view = NULL;
	ranges_clear(&regions->ranges);
	file_name_release(regions->last_file);
	regions->last_file = NULL;
}

/* Changes a range in place, and the figures with it. */
static void amend(struct regions *regions, struct range *range, uint64_t end, uint32_t weight)
{
	struct range before = *range;

	range->end = end;
	range->weight = weight;
	observe(regions, range, +1);
	observe(regions, &before, -1);
}

static bool can_join(const struct range *left, const struct range *right, uint64_t time)
{
	return left->end == right->start && left->stack == right->stack &&
	       left->kind == right->kind && left->object == right->object &&
	       left->weight == right->weight &&
	       MAX(left->born, right->born) + SETTLING_TIME <= time;
}

static void join_neighbours(struct regions *regions, uint64_t time)
{
	for_each_range(range, &regions->ranges) {
		struct range *next;

		while ((next = range_next(range)) && can_join(range, next, time)) {
			uint64_t end = next->end;

			ranges_remove(&regions->ranges, next);
			amend(regions, range, end, range->weight);
		}
	}
}

static uint32_t thinned_weight(struct regions *regions, const struct range *range)
{
	uint32_t weight = thin_weight(range->end - range->start, range->weight, regions->level,
				      &regions->random);

	regions->view->losses.counts[LOSS_THINNED] += !weight;
	return weight;
}

static void thin(struct regions *regions)
{
	struct range *next;

	regions->level = MAX(regions->level, LEVEL_OF_A_PAGE) + 1;
	for (struct range *range = ranges_from(&regions->ranges, 0); range; range = next) {
		uint32_t weight = thinned_weight(regions, range);

		next = range_next(range);
		if (!weight)
			ranges_remove(&regions->ranges, range);
		else if (weight != range->weight)
			amend(regions, range, range->end, weight);
	}
}

void regions_shrink(struct regions *regions, size_t count)
{
	size_t goal = MAX(regions->ranges.count - MIN(regions->ranges.count, count), MIN_REGIONS);

	join_neighbours(regions, regions->time);
	while (regions->ranges.count > goal && regions->level < MAX_THINNING_LEVEL)
		thin(regions);
}

static void keep_in_budget(struct regions *regions, uint64_t time)
{
	regions->time = time;
	if (!budget_is_tight(&regions->budget))
		regions->level = 0;
	pool_keep(regions->budget.pool);
}

static struct range range_for(struct regions *regions, const struct new_region *region)
{
	return (struct range){
		.start = region->start,
		.end = region->start + region->length,
		.born = region->time,
		.object = name_for(regions, region->path),
		.stack = region->stack,
		.weight = 1,
		.kind = region->kind,
	};
}

void regions_map(struct regions *regions, const struct new_region *region)
{
	struct range range = range_for(regions, region);

	stacks_request(regions->stacks, region->stack, region->length, 1);
	range.weight = thinned_weight(regions, &range);
	if (range.weight)
		ranges_put(&regions->ranges, &range);
	else
		ranges_cut(&regions->ranges, range.start, range.end, RANGE_ANY_AGE);
	keep_in_budget(regions, region->time);
	if (view_note_rise(regions->view, region->time))
		regions->older_at_peak = regions->older_bytes;
}

/* Libraries are most of a process's mappings, and those older than the trace are only summed. */
static bool extend_library(struct regions *regions, const struct range *range)
{
	struct range *before = ranges_find(&regions->ranges, range->start - 1);
	const struct range *next = ranges_from(&regions->ranges, range->start);

	if (range->kind != MEMORY_LIBRARY || !before || !can_join(before, range, UINT64_MAX) ||
	    (next && next->start < range->end))
		return false;
	amend(regions, before, range->end, before->weight);
	return true;
}

void regions_adopt(struct regions *regions, const struct new_region *region)
{
	struct range range = range_for(regions, region);

	if (extend_library(regions, &range))
		return;
	range.weight = thinned_weight(regions, &range);
	if (range.weight)
		ranges_fill(&regions->ranges, &range);
	keep_in_budget(regions, region->time + SETTLING_TIME);
}

void regions_unmap(struct regions *regions, uint64_t start, uint64_t length, uint64_t began)
{
	ranges_cut(&regions->ranges, start, start + length, began);
	keep_in_budget(regions, began);
}

void regions_move(struct regions *regions, uint64_t old_start, uint64_t old_length, uint64_t began,
		  const struct new_region *region)
{
	const struct range *old = ranges_find(&regions->ranges, old_start);
	struct new_region moved = *region;

	if (old && old->born <= began) {
		const struct file_name *name = old->object;

		/* An allocator that moves a mapping older than the trace shows that it is its own.
		 */
		if (old->kind != MEMORY_ANONYMOUS)
			moved.kind = old->kind;
		moved.path = name ? name_for(regions, name->path)->path : NULL;
	}
	ranges_cut(&regions->ranges, old_start, old_start + old_length, began);
	regions_map(regions, &moved);
}

uint64_t regions_detach(struct regions *regions, uint64_t start, uint64_t began)
{
	const struct range *segment = ranges_find(&regions->ranges, start);
	uint64_t length = segment ? segment->end - start : 0;

	regions_unmap(regions, start, length, began);
	return length;
}

void regions_retarget(struct regions *regions)
{
	for_each_range(range, &regions->ranges)
		if (range->stack != BEFORE_TRACING)
			range->stack =
				stacks_survivor(regions->stacks, regions->view, range->stack);
}

struct region *regions_copy(const struct regions *regions, size_t *count)
{
	struct region *copies = NEW_ARRAY(struct region, regions->ranges.count);

	*count = 0;
	for_each_range(range, &regions->ranges)
		copies[(*count)++] = (struct region){
			.start = range->start,
			.end = range->end,
			.file = file_name_retain(range->object),
			.stack = range->stack,
			.weight = range->weight,
			.kind = range->kind,
		};
	return copies;
}

int regions_by_origin(const void *left_region, const void *right_region)
{
	const struct region *left = left_region, *right = right_region;

	return COMPARE(left->stack, right->stack) ?:
	       COMPARE(left->kind, right->kind) ?:
	       strcmp(left->file ? left->file->path : "", right->file ? right->file->path : "");
}

void regions_condense(struct regions *regions)
{
	struct view *view = regions->view;
	size_t count;
	SCOPED struct region *all = regions_copy(regions, &count);
	struct range sum = { .weight = 1 };

	/* Files older than the trace are reported by kind alone. */
	for (size_t i = 0; i < count; i++) {
		if (all[i].stack == BEFORE_TRACING) {
			file_name_release(all[i].file);
			all[i].file = NULL;
		}
	}
	SORT(all, count, regions_by_origin);
	regions_deinit(regions);
	for (size_t i = 0; i < count; i++) {
		sum.end += (all[i].end - all[i].start) * all[i].weight;
		if (i + 1 == count || regions_by_origin(&all[i], &all[i + 1])) {
			sum.object = all[i].file;
			sum.stack = all[i].stack;
			sum.kind = all[i].kind;
			ranges_put(&regions->ranges, &sum);
			sum.start = sum.end;
		}
		file_name_release(all[i].file);
	}
	regions->view = view;
}
