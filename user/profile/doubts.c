#include "user/profile/doubts.h"

void listing_deinit(struct listing *listing)
{
	for (size_t i = 0; i < listing->count; i++)
		free(listing->mappings[i].path);
	free(listing->mappings);
	*listing = (struct listing){ 0 };
}

void doubts_begin(struct regions *regions)
{
	ranges_put(&regions->doubts, &(struct range){ .end = UINT64_MAX });
}

void doubts_drop(struct regions *regions)
{
	ranges_clear(&regions->doubts);
}

static void dismiss(struct regions *regions, uint64_t start, uint64_t end)
{
	ranges_cut(&regions->doubts, start, end, RANGE_ANY_AGE);
}

/* Within a span that is all MAPPED, or all not, dismisses the parts where the regions agree. */
static void dismiss_agreement(struct regions *regions, uint64_t start, uint64_t end, bool mapped)
{
	for (uint64_t at = start, next; at < end; at = next) {
		const struct range *range = ranges_from(&regions->ranges, at);
		bool is_known = range && range->start <= at;

		next = MIN(end, is_known ? range->end : range ? range->start : end);
		if (is_known == mapped)
			dismiss(regions, at, next);
	}
}

static bool is_in_doubt(const struct regions *regions, const struct range *range)
{
	const struct range *doubt = ranges_from(&regions->doubts, range->start);

	return doubt && doubt->start < range->end;
}

/* A list that lacks the process's first libraries was read while it was exiting, or replacing its
 * program, which is told of only afterwards. */
static bool is_of_a_leaving_image(const struct regions *regions)
{
	for_each_range(range, &regions->ranges)
		if (range->stack == BEFORE_TRACING && range->kind == MEMORY_LIBRARY &&
		    is_in_doubt(regions, range))
			return true;
	return false;
}

bool doubts_narrow(struct regions *regions, const struct listing *listing)
{
	uint64_t at = 0;

	for_each_range(own, &regions->own)
		dismiss(regions, own->start, own->end);
	for (size_t i = 0; i < listing->count; i++) {
		const struct listed_mapping *mapping = &listing->mappings[i];

		dismiss_agreement(regions, at, mapping->start, false);
		dismiss_agreement(regions, mapping->start, mapping->end, true);
		if (mapping->is_exempt)
			dismiss(regions, mapping->start, mapping->end);
		at = MAX(at, mapping->end);
	}
	dismiss_agreement(regions, at, UINT64_MAX, false);
	if (regions->doubts.count && is_of_a_leaving_image(regions))
		doubts_drop(regions);
	return regions->doubts.count;
}

static uint32_t stack_without_frames(struct regions *regions)
{
	union trace_buffer buffer = { { .end = WALK_DEAD_END } };

	return stacks_intern(regions->stacks, regions->view, &buffer.trace);
}

/* Adds the part of MAPPING from START to END, where there is no region. */
static void add_missed(struct regions *regions, const struct listed_mapping *mapping,
		       uint64_t start, uint64_t end, uint64_t time)
{
	if (end < mapping->end && regions_grow_stack(regions, start, end, time))
		return;
	regions_map(regions, &(struct new_region){
				     .start = start,
				     .length = end - start,
				     .time = time,
				     .stack = stack_without_frames(regions),
				     .kind = mapping->kind,
				     .path = mapping->path,
			     });
}

void doubts_resolve(struct regions *regions, const struct listing *listing, uint64_t time)
{
	size_t next = 0;

	/* Each change below takes its own range out of doubt. */
	for (const struct range *doubt; (doubt = ranges_from(&regions->doubts, 0));) {
		uint64_t start = doubt->start, end = doubt->end;

		while (next < listing->count && listing->mappings[next].end <= start)
			next++;

		const struct listed_mapping *mapping =
			next < listing->count ? &listing->mappings[next] : NULL;

		if (mapping && mapping->start <= start)
			add_missed(regions, mapping, start, MIN(end, mapping->end), time);
		else
			regions_unmap(regions, start,
				      MIN(end, mapping ? mapping->start : end) - start, time);
	}
}
