#include "user/profile/eviction.h"

#include "user/profile/folding.h"
#include "user/profile/heap.h"
#include "user/profile/snapshot.h"

/* Shares of the budget's limit, as divisors. */
enum {
	/* What is freed at a time, so that it is not due again at once. */
	FREED_SHARE = 16,
	/* The budget is full when less than this is free. */
	LEAST_FREE_SHARE = 128,
	/* The tables keep this much together, whatever else the process has had to take. */
	FLOOR_SHARE = 8,
	/* Stacks that take less keep their idle ones: evicting those would gain too little. */
	MANY_STACKS_SHARE = 8,
	/* The same for those of an image that has ended, and for histories. */
	WORTHWHILE_SHARE = 64,
};

/* What was freed may stay resident, between what was not. Then more must go. */
#define MAX_ATTEMPTS 8

/* A kind below BLOCKS is the stacks of the view with that number. */
enum table_kind { BLOCKS = VIEW_COUNT, REGIONS, KIND_COUNT };

struct table {
	struct image *image;
	enum table_kind kind;
	size_t bytes; /* with what is kept free for its part of a report */
};

static struct table table_of(struct image *image, enum table_kind kind)
{
	struct table table = { image, kind, 0 };

	if (kind == BLOCKS) {
		table.bytes = image->block_budget.used;
	} else if (kind == REGIONS) {
		table.bytes = image->regions.budget.used +
			      image->regions.ranges.count * SNAPSHOT_BYTES_PER_REGION;
	} else {
		const struct view *view = &image->views[kind];

		table.bytes = view->budget.used + snapshot_bytes_for_view(view) +
			      view->stack_count * SCRATCH_BYTES_PER_ROW +
			      view->frame_count * REPORT_BYTES_PER_FRAME;
	}
	return table;
}

struct table_sizes {
	struct table largest, largest_stacks, largest_ended_stacks;
	size_t bytes; /* of all tables */
};

static void keep_larger(struct table *largest, struct table table)
{
	if (table.bytes > largest->bytes)
		*largest = table;
}

static struct table_sizes measure_tables(struct image *images)
{
	struct table_sizes sizes = { .bytes = 0 };

	for (struct image *image = images; image; image = image->next) {
		for (enum table_kind kind = 0; kind < KIND_COUNT; kind++) {
			struct table table = table_of(image, kind);

			sizes.bytes += table.bytes;
			keep_larger(&sizes.largest, table);
			if (kind < BLOCKS)
				keep_larger(&sizes.largest_stacks, table);
			if (kind < BLOCKS && image->facts.ended)
				keep_larger(&sizes.largest_ended_stacks, table);
		}
	}
	return sizes;
}

/* Sets aside what a snapshot of everything, and then its report, would take now. */
static void reserve_for_reports(struct stacks *stacks, struct image *images)
{
	struct total_budget *total = stacks->total;

	total->copies = (size_t)stacks->frames.table.count * REPORT_BYTES_PER_FRAME;
	for (const struct image *image = images; image; image = image->next)
		total->copies += snapshot_bytes_for_image(image);
	total->scratch = MAX(stacks->array.taken_count * SCRATCH_BYTES_PER_ROW, total->min_scratch);
}

static void retarget_block(void *context, struct block *block)
{
	struct image *image = context;

	block->stack = stacks_survivor(image->stacks, &image->views[VIEW_HEAP], block->stack);
}

/* Frees about BYTES of a table of stacks. False if none of them could go. */
static bool fold_stacks(struct table table, size_t bytes, bool only_idle)
{
	struct image *image = table.image;
	struct view *view = &image->views[table.kind];
	size_t count = bytes / (table.bytes / view->stack_count) + 1;

	if (!stacks_fold_least(image->stacks, view, count, only_idle))
		return false;
	if (!only_idle && view == image->regions.view)
		regions_retarget(&image->regions);
	else if (!only_idle && view == &image->views[VIEW_HEAP] && image->blocks)
		live_blocks_visit(image->blocks, retarget_block, image);
	return true;
}

/* Frees what no report would miss much: the empty part of tables of blocks, and the blocks that
 * ended images had kept for listing. */
static void free_spare_memory(struct image *images)
{
	for (struct image *image = images; image; image = image->next) {
		if (image->facts.ended)
			image_freeze_heap(image, image->facts.ended);
		else if (image->blocks)
			live_blocks_shrink(image->blocks, SIZE_MAX, false);
	}
}

static bool shed_histories(struct image *image)
{
	bool has_shed = false;

	for (struct view *view = image->views; view < image->views + VIEW_COUNT; view++) {
		size_t count = view->history_count;

		if (count * sizeof(struct history) > image->stacks->total->limit / WORTHWHILE_SHARE)
			stacks_shed_histories(image->stacks, view);
		has_shed |= view->history_count < count;
	}
	return has_shed;
}

static bool evict_idle_stacks(struct table table, size_t bytes, size_t floor)
{
	return table.image && table.bytes > floor &&
	       fold_stacks(table, MIN(bytes, table.bytes - floor), true);
}

/* Frees something that leaves every live figure exact. Only the image with the largest table pays,
 * and those that have ended. */
static bool evict_without_loss(const struct table_sizes *sizes, size_t bytes, size_t limit)
{
	struct image *image = sizes->largest.image, *ended = sizes->largest_ended_stacks.image;

	if (shed_histories(image) || (ended && shed_histories(ended)))
		return true;
	for (enum table_kind kind = 0; kind < BLOCKS; kind++)
		if (evict_idle_stacks(table_of(image, kind), bytes, limit / MANY_STACKS_SHARE))
			return true;
	return evict_idle_stacks(sizes->largest_ended_stacks, bytes, limit / WORTHWHILE_SHARE);
}

/* Takes up to a quarter at a time, as another table may then be the largest. */
static bool shrink(struct table table, size_t bytes)
{
	struct image *image = table.image;

	bytes = MIN(bytes, table.bytes / 4);
	if (table.kind == BLOCKS)
		live_blocks_shrink(image->blocks, bytes, true);
	else if (table.kind == REGIONS)
		regions_shrink(&image->regions,
			       bytes / (table.bytes / image->regions.ranges.count) + 1);
	else if (!fold_stacks(table, bytes, false))
		/* It has no stack left to give, so other processes hold the frames that it counts.
		 */
		frame_counts_disown(&image->stacks->frames, &image->views[table.kind].frame_count);
	image->stacks->total->fair_share = table_of(image, table.kind).bytes;
	return image->stacks->total->fair_share < table.bytes;
}

/* False if nothing could be freed. */
static bool evict(struct stacks *stacks, struct image *images)
{
	struct total_budget *total = stacks->total;
	const size_t goal = total->limit - total->limit / FREED_SHARE, used_before = total->used;

	free_spare_memory(images);
	for (reserve_for_reports(stacks, images); total_budget_load(total) > goal;
	     reserve_for_reports(stacks, images)) {
		struct table_sizes sizes = measure_tables(images);
		size_t bytes =
			MAX(total_budget_load(total) - goal, total->limit / LEAST_FREE_SHARE);

		if (sizes.bytes <= total->limit / FLOOR_SHARE ||
		    !(evict_without_loss(&sizes, bytes, total->limit) ||
		      shrink(sizes.largest, bytes)))
			break;
	}
	return total->used < used_before;
}

/* Only a very large budget runs out of indexes before it runs out of bytes. */
static bool free_indexes(struct stacks *stacks, struct image *images)
{
	if (!stacks_are_full(stacks))
		return false;

	struct table table = measure_tables(images).largest_stacks;

	return table.image && fold_stacks(table, table.bytes / 8, false);
}

static bool is_full(struct total_budget *total)
{
	if (total_budget_left(total) >= total->limit / LEAST_FREE_SHARE)
		return false;
	total_budget_trim(total);
	return total_budget_left(total) < total->limit / LEAST_FREE_SHARE;
}

bool evict_to_fit(struct stacks *stacks, struct image *images)
{
	struct total_budget *total = stacks->total;
	bool has_freed = free_indexes(stacks, images);

	reserve_for_reports(stacks, images);
	total_budget_measure(total);
	for (int attempt = 0; attempt < MAX_ATTEMPTS && is_full(total) && evict(stacks, images);
	     attempt++) {
		has_freed = true;
		total_budget_trim(total);
	}

	return has_freed;
}
