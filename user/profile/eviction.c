#include "user/profile/eviction.h"

#include "user/profile/snapshot.h"

/* Shares of the budget's limit, as divisors. */
enum {
	/* What is freed at a time, so that it is not due again at once. */
	FREED_SHARE = 16,
	/* The budget is full when less than this is free. */
	LEAST_ROOM_SHARE = 128,
	/* The tables keep this much together, whatever else the process has had to take. */
	FLOOR_SHARE = 8,
	/* Stacks that take less keep their idle ones: evicting those would gain too little. */
	MANY_STACKS_SHARE = 8,
	/* The same for those of an image that has ended, and for histories. */
	WORTHWHILE_SHARE = 64,
};

/* What was freed may stay resident, between what was not. Then more must go. */
#define MAX_ATTEMPTS 8

enum table_kind { HEAP_STACKS = VIEW_HEAP, PAGES_STACKS = VIEW_PAGES, BLOCKS, REGIONS, KIND_COUNT };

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

struct census {
	struct table largest, largest_stacks, largest_ended_stacks;
	size_t bytes; /* of all tables */
};

static void keep_larger(struct table *largest, struct table table)
{
	if (table.bytes > largest->bytes)
		*largest = table;
}

static struct census take_census(const struct profile *profile)
{
	struct census census = { .bytes = 0 };

	for (struct image *image = profile->images; image; image = image->next) {
		for (enum table_kind kind = 0; kind < KIND_COUNT; kind++) {
			struct table table = table_of(image, kind);

			census.bytes += table.bytes;
			keep_larger(&census.largest, table);
			if (kind < BLOCKS)
				keep_larger(&census.largest_stacks, table);
			if (kind < BLOCKS && image->facts.ended)
				keep_larger(&census.largest_ended_stacks, table);
		}
	}
	return census;
}

/* Sets aside what a snapshot of everything, and then its report, would take now. */
static void reserve_for_reports(struct profile *profile)
{
	struct total_budget *total = &profile->total;
	const struct stacks *stacks = &profile->stacks;

	total->copies = (size_t)stacks->counts.frames.table.count * REPORT_BYTES_PER_FRAME;
	for (const struct image *image = profile->images; image; image = image->next)
		total->copies += snapshot_bytes_for_image(image);
	total->scratch = MAX(stacks->array.taken_count * SCRATCH_BYTES_PER_ROW, total->min_scratch);
}

static void retarget_block(void *context, struct block *block)
{
	struct image *image = context;

	block->stack =
		stacks_survivor(&image->profile->stacks, &image->views[VIEW_HEAP], block->stack);
}

/* Frees about BYTES of a table of stacks. False if none of them could go. */
static bool sweep(struct table table, size_t bytes, bool only_idle)
{
	struct image *image = table.image;
	struct view *view = &image->views[table.kind];
	size_t count = bytes / (table.bytes / view->stack_count) + 1;

	if (!stacks_sweep(&image->profile->stacks, view, count, only_idle))
		return false;
	if (!only_idle && table.kind == PAGES_STACKS)
		regions_retarget(&image->regions);
	else if (!only_idle && image->blocks)
		live_blocks_visit(image->blocks, retarget_block, image);
	return true;
}

/* Frees what no report would miss much: the empty part of tables of blocks, and the blocks that
 * ended images had kept for listing. */
static void tidy(struct profile *profile)
{
	for (struct image *image = profile->images; image; image = image->next) {
		if (image->facts.ended)
			image_freeze_heap(image, image->facts.ended);
		else if (image->blocks)
			live_blocks_compact(image->blocks);
	}
}

static bool shed_histories(struct image *image)
{
	struct profile *profile = image->profile;
	bool has_shed = false;

	for (struct view *view = image->views; view < image->views + VIEW_COUNT; view++) {
		size_t count = view->history_count;

		if (count * sizeof(struct history) > profile->total.limit / WORTHWHILE_SHARE)
			stacks_shed_histories(&profile->stacks, view);
		has_shed |= view->history_count < count;
	}
	return has_shed;
}

static bool evict_idle_stacks(struct table table, size_t bytes, size_t floor)
{
	return table.image && table.bytes > floor &&
	       sweep(table, MIN(bytes, table.bytes - floor), true);
}

/* Frees something that leaves every live figure exact. Only the image with the largest table pays,
 * and those that have ended. */
static bool give_way_exactly(const struct census *census, size_t bytes, size_t limit)
{
	struct image *image = census->largest.image, *ended = census->largest_ended_stacks.image;

	return shed_histories(image) || (ended && shed_histories(ended)) ||
	       evict_idle_stacks(table_of(image, HEAP_STACKS), bytes, limit / MANY_STACKS_SHARE) ||
	       evict_idle_stacks(table_of(image, PAGES_STACKS), bytes, limit / MANY_STACKS_SHARE) ||
	       evict_idle_stacks(census->largest_ended_stacks, bytes, limit / WORTHWHILE_SHARE);
}

/* Takes up to a quarter at a time, as another table may then be the largest. */
static bool shrink(struct table table, size_t bytes)
{
	struct image *image = table.image;

	bytes = MIN(bytes, table.bytes / 4);
	if (table.kind == BLOCKS)
		live_blocks_shrink(image->blocks, bytes);
	else if (table.kind == REGIONS)
		regions_shrink(&image->regions,
			       bytes / (table.bytes / image->regions.ranges.count) + 1);
	else if (!sweep(table, bytes, false))
		/* It has no stack left to give, so other processes hold the frames that it counts.
		 */
		frame_counts_disown(&image->profile->stacks.counts,
				    &image->views[table.kind].frame_count);
	image->profile->total.fair_share = table_of(image, table.kind).bytes;
	return image->profile->total.fair_share < table.bytes;
}

/* False if nothing could be freed. */
static bool give_way(struct profile *profile)
{
	struct total_budget *total = &profile->total;
	const size_t goal = total->limit - total->limit / FREED_SHARE, used_before = total->used;

	tidy(profile);
	for (reserve_for_reports(profile); total_budget_load(total) > goal;
	     reserve_for_reports(profile)) {
		struct census census = take_census(profile);
		size_t bytes =
			MAX(total_budget_load(total) - goal, total->limit / LEAST_ROOM_SHARE);

		if (census.bytes <= total->limit / FLOOR_SHARE ||
		    !(give_way_exactly(&census, bytes, total->limit) ||
		      shrink(census.largest, bytes)))
			break;
	}
	return total->used < used_before;
}

/* Only a very large budget runs out of indexes before it runs out of bytes. */
static bool free_indexes(struct profile *profile)
{
	if (!stacks_are_full(&profile->stacks))
		return false;

	struct table table = take_census(profile).largest_stacks;

	return table.image && sweep(table, table.bytes / 8, false);
}

static bool is_full(struct total_budget *total)
{
	if (total_budget_left(total) >= total->limit / LEAST_ROOM_SHARE)
		return false;
	total_budget_trim(total);
	return total_budget_left(total) < total->limit / LEAST_ROOM_SHARE;
}

void profile_review_budget(struct profile *profile)
{
	struct total_budget *total = &profile->total;
	bool has_freed = free_indexes(profile);

	reserve_for_reports(profile);
	total_budget_measure(total);
	for (int attempt = 0; attempt < MAX_ATTEMPTS && is_full(total) && give_way(profile);
	     attempt++) {
		has_freed = true;
		total_budget_trim(total);
	}

	bool is_tight = total_budget_is_tight(total);

	/* BPF must forget the stacks that went. And from now until the next sweep, the ring
	 * delivers the events that still carry a handle, and the stacks that are in use show
	 * themselves. */
	if (has_freed || (is_tight && !total->was_tight)) {
		profile->options.withdraw_handles(profile->options.context);
		stacks_clear_recent(&profile->stacks);
	}
	total->was_tight = is_tight;
	if (!is_tight)
		total->fair_share = SIZE_MAX;
	total_budget_schedule_review(total);
}

static void prepare_loan(struct total_budget *total)
{
	total->lent = 0;
	total_budget_measure(total);
}

size_t profile_lend(struct profile *profile, size_t wanted)
{
	struct total_budget *total = &profile->total;

	prepare_loan(total);
	total->lent = MIN(wanted - MIN(wanted, total->scratch), total_budget_left(total) / 2);
	total_budget_schedule_review(total);
	return total->scratch + total->lent;
}

size_t profile_lend_all(struct profile *profile, size_t wanted)
{
	struct total_budget *total = &profile->total;

	prepare_loan(total);
	if (total->scratch + total_budget_left(total) < wanted) {
		for (struct image *image = profile->images; image; image = image->next)
			image_drop_blocks(image);
		total_budget_trim(total);
	}
	return total->scratch + total_budget_left(total);
}
