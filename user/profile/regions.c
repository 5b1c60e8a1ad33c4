#include "user/profile/regions.h"

#include "user/base/clock.h"

#include <string.h>

/* Each process keeps this many however full the budget is. */
#define MIN_REGIONS 48

/* Thinning at this level or below spares every region. */
#define LEVEL_OF_A_PAGE 12

/* After this long, no record of a call that began before a region was born is still to come. */
#define SETTLING_TIME (100 * MILLISECOND)

/* Set in the offset of each piece of a segment. The other bits are its offset in the segment. */
#define IN_SEGMENT ((uint64_t)1 << 63)

/* The kernel maps a few pages for the probes, of which there is no record. */
#define MAX_PROBE_PAGES 16

_Static_assert(sizeof((struct range){ 0 }.shares) == sizeof((struct region){ 0 }.shares),
	       "a range has a share for each state of a page");

/* Makes SHARES of OWN bytes those of TOTAL bytes, which also hold MORE of OTHER bytes. */
static void spread_shares(float *shares, uint64_t own, const float *more, uint64_t other,
			  uint64_t total)
{
	for (enum page_state state = 0; state < PAGE_STATE_COUNT; state++)
		shares[state] = (float)(((double)shares[state] * (double)own +
					 (more ? (double)more[state] * (double)other : 0)) /
					(double)total);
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

void regions_init(struct regions *regions, struct stacks *stacks, struct view *view, uint64_t seed,
		  uint64_t page_size)
{
	*regions = (struct regions){
		.ranges = { .budget = &regions->budget, .observer = observe, .context = regions },
		.budget = budget_in(stacks->total),
		.own.budget = &regions->budget,
		.unconfirmed.budget = &regions->budget,
		.stacks = stacks,
		.view = view,
		.random = seed,
		.page_size = page_size,
	};
}

void regions_deinit(struct regions *regions)
{
	regions->view = NULL;
	ranges_clear(&regions->ranges);
	ranges_clear(&regions->own);
	ranges_clear(&regions->unconfirmed);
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

/* Where the segment that RANGE is a piece of was attached; 0 if it is a piece of none. */
static uint64_t segment_of(const struct range *range)
{
	return range->offset & IN_SEGMENT ? range->start - (range->offset & ~IN_SEGMENT) : 0;
}

static bool can_join(const struct range *left, const struct range *right, uint64_t time)
{
	return left->end == right->start && segment_of(left) == segment_of(right) &&
	       left->stack == right->stack && left->kind == right->kind &&
	       left->object == right->object && left->weight == right->weight &&
	       left->is_block == right->is_block &&
	       MAX(left->born, right->born) + SETTLING_TIME <= time;
}

static void join_neighbours(struct regions *regions, uint64_t time)
{
	for_each_range(range, &regions->ranges) {
		struct range *next;

		while ((next = range_next(range)) && can_join(range, next, time)) {
			uint64_t end = next->end;

			spread_shares(range->shares, range->end - range->start, next->shares,
				      end - next->start, end - range->start);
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
	total_budget_enforce(regions->budget.total);
}

static struct range range_for(struct regions *regions, const struct new_region *region)
{
	if (region->is_segment)
		regions->largest_segment =
			MAX(regions->largest_segment, region->offset + region->length);
	return (struct range){
		.start = region->start,
		.end = region->start + region->length,
		.born = region->time,
		.offset = region->is_segment ? IN_SEGMENT | region->offset : 0,
		.object = name_for(regions, region->path),
		.stack = region->stack,
		.weight = 1,
		.kind = region->kind,
		.shares = { region->shares[0], region->shares[1], region->shares[2] },
		.is_block = region->is_block,
	};
}

/* Empties a span of all that was there before BEGAN. A record has told of the span, which confirms
 * it.
 */
static void clear_span(struct regions *regions, uint64_t start, uint64_t end, uint64_t began)
{
	ranges_cut(&regions->ranges, start, end, began);
	ranges_cut(&regions->own, start, end, began);
	ranges_cut(&regions->unconfirmed, start, end, RANGE_ANY_AGE);
}

/* Counts more bytes for a call that has been counted. */
static void request_more(struct regions *regions, uint32_t stack, uint64_t bytes)
{
	regions->stacks->entries[stack].cost.total_bytes += bytes;
	regions->view->cost.total_bytes += bytes;
}

static void note_rise(struct regions *regions, uint64_t time)
{
	if (view_note_rise(regions->view, time))
		regions->older_at_peak = regions->older_bytes;
}

void regions_map(struct regions *regions, const struct new_region *region)
{
	struct range range = range_for(regions, region);

	if (region->is_further_piece)
		request_more(regions, region->stack, region->length);
	else
		stacks_request(regions->stacks, region->stack, region->length, 1);
	range.weight = thinned_weight(regions, &range);
	clear_span(regions, range.start, range.end, RANGE_ANY_AGE);
	if (range.weight)
		ranges_put(&regions->ranges, &range);
	keep_in_budget(regions, region->time);
	note_rise(regions, region->time);
}

void regions_map_own(struct regions *regions, uint64_t start, uint64_t length, uint64_t time)
{
	clear_span(regions, start, start + length, RANGE_ANY_AGE);
	ranges_put(&regions->own,
		   &(struct range){ .start = start, .end = start + length, .born = time });
}

bool regions_grow_stack(struct regions *regions, uint64_t start, uint64_t end, uint64_t time)
{
	struct range *stack = ranges_from(&regions->ranges, start);

	if (!stack || stack->start != end || stack->kind != MEMORY_THREAD_STACK)
		return false;

	struct range before = *stack;

	clear_span(regions, start, end, RANGE_ANY_AGE);
	spread_shares(stack->shares, stack->end - end, NULL, 0, stack->end - start);
	stack->start = start;
	observe(regions, stack, +1);
	observe(regions, &before, -1);
	if (stack->stack != BEFORE_TRACING)
		request_more(regions, stack->stack, end - start);
	note_rise(regions, time);
	return true;
}

bool regions_agree_at_exit(struct regions *regions, uint64_t mapped_bytes, uint64_t stack_start,
			   uint64_t time)
{
	const struct range *stack = ranges_from(&regions->ranges, stack_start);

	/* The stack is listed last, so without it the process was gone before its list was read. */
	if (!stack || stack->kind != MEMORY_THREAD_STACK ||
	    regions->view->losses.counts[LOSS_THINNED])
		return true;
	if (stack_start < stack->start)
		regions_grow_stack(regions, stack_start, stack->start, time);

	uint64_t known = regions->view->cost.live_bytes + regions->older_bytes;

	for_each_range(own, &regions->own)
		known += own->end - own->start;
	return MAX(known, mapped_bytes) - MIN(known, mapped_bytes) <=
	       MAX_PROBE_PAGES * regions->page_size;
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
	clear_span(regions, start, start + length, began);
	keep_in_budget(regions, began);
}

/* Gives a piece of RANGE to the allocator. The start of the account follows, or all that is
 * resident there would seem to have moved from one term to another. */
static void give_to_allocator(struct regions *regions, const struct range *range, uint64_t start,
			      uint64_t end, bool is_block)
{
	struct region_sums *at_start = &regions->at_start;
	struct range piece = *range;

	piece.start = MAX(start, range->start);
	piece.end = MIN(end, range->end);
	piece.kind = MEMORY_ALLOCATOR;
	piece.is_block = is_block;

	int64_t bytes = (int64_t)share_of_pages((piece.end - piece.start) * piece.weight,
						piece.shares[PAGE_ANONYMOUS], regions->page_size);

	at_start->held[holder_of(range->kind, range->is_block)] -= bytes;
	at_start->held[holder_of(piece.kind, is_block)] += bytes;
	if (range->stack == BEFORE_TRACING) {
		at_start->older[range->kind] -= bytes;
		at_start->older[piece.kind] += bytes;
	}
	ranges_put(&regions->ranges, &piece);
}

/* Its kind is a mere guess, as no call was seen. */
static bool is_of_unknown_use(const struct range *range)
{
	return range && range->stack == BEFORE_TRACING && range->kind == MEMORY_ANONYMOUS;
}

void regions_note_older_block(struct regions *regions, uint64_t start, uint64_t end, uint64_t began)
{
	for (const struct range *range;
	     start < end && (range = ranges_from(&regions->ranges, start)) && range->start < end;) {
		uint64_t next = range->end;

		if (range->born <= began &&
		    (is_of_unknown_use(range) || range->kind == MEMORY_ALLOCATOR))
			give_to_allocator(regions, range, start, end, true);
		start = next;
	}
}

void regions_note_block(struct regions *regions, uint64_t address)
{
	const struct range *range = ranges_find(&regions->ranges, address);

	if (is_of_unknown_use(range))
		give_to_allocator(regions, range, range->start, range->end, false);
}

void regions_move(struct regions *regions, uint64_t old_start, uint64_t old_length, uint64_t began,
		  const struct new_region *region)
{
	/* An allocator moves a mapping only to reallocate the block that it is. */
	if (region->kind == MEMORY_ALLOCATOR &&
	    is_of_unknown_use(ranges_find(&regions->ranges, old_start)))
		regions_note_older_block(regions, old_start, old_start + old_length, began);

	const struct range *old = ranges_find(&regions->ranges, old_start);
	struct new_region moved = *region;

	if (old && old->born <= began) {
		const struct file_name *name = old->object;

		if (old->kind != MEMORY_ANONYMOUS)
			moved.kind = old->kind;
		moved.path = name ? name_for(regions, name->path)->path : NULL;
		moved.is_segment = segment_of(old);
		moved.offset = old_start - segment_of(old);
		moved.is_block = old->is_block;
		memcpy(moved.shares, old->shares, sizeof(moved.shares));
		spread_shares(moved.shares, MIN(old_length ?: moved.length, moved.length), NULL, 0,
			      moved.length);
	}
	clear_span(regions, old_start, old_start + old_length, began);
	regions_map(regions, &moved);
}

void regions_move_pieces(struct regions *regions, uint64_t old_start, bool keeps_old,
			 uint64_t began, const struct new_region *region)
{
	uint64_t old_end = old_start + region->length;
	struct new_region piece = *region;

	/* A gap among regions that have been thinned need not be one in the address space. */
	if (regions->view->losses.counts[LOSS_THINNED] ||
	    !ranges_find(&regions->ranges, old_start)) {
		regions_move(regions, old_start, keeps_old ? 0 : region->length, began, region);
		return;
	}
	for (uint64_t at = old_start; at < old_end; at += piece.length) {
		const struct range *old = ranges_from(&regions->ranges, at);

		if (!old || old->start >= old_end)
			break;
		at = MAX(at, old->start);
		piece.start = region->start + (at - old_start);
		piece.length = MIN(old->end, old_end) - at;
		piece.stack = stacks_survivor(regions->stacks, regions->view, piece.stack);
		regions_move(regions, at, keeps_old ? 0 : piece.length, began, &piece);
		piece.is_further_piece = true;
	}
}

void regions_detach(struct regions *regions, uint64_t start, uint64_t began)
{
	for (uint64_t at = start; at - start < regions->largest_segment;) {
		const struct range *range = ranges_from(&regions->ranges, at);

		if (!range)
			break;
		at = range->end;
		if (segment_of(range) == start)
			clear_span(regions, range->start, range->end, began);
	}
}

void regions_retarget(struct regions *regions)
{
	for_each_range(range, &regions->ranges)
		if (range->stack != BEFORE_TRACING)
			range->stack =
				stacks_survivor(regions->stacks, regions->view, range->stack);
}
