#include "user/profile/reconcile.h"

void mapping_list_deinit(struct mapping_list *listing)
{
	for (size_t i = 0; i < listing->count; i++)
		free(listing->mappings[i].path);
	free(listing->mappings);
	*listing = (struct mapping_list){ 0 };
}

void reconcile_begin(struct regions *regions)
{
	ranges_put(&regions->unconfirmed, &(struct range){ .end = UINT64_MAX });
}

void reconcile_cancel(struct regions *regions)
{
	ranges_clear(&regions->unconfirmed);
}

static void confirm(struct regions *regions, uint64_t start, uint64_t end)
{
	ranges_cut(&regions->unconfirmed, start, end, RANGE_ANY_AGE);
}

/* Within a span that is all MAPPED, or all not, confirms the parts where the regions agree. */
static void confirm_agreement(struct regions *regions, uint64_t start, uint64_t end, bool mapped)
{
	for (uint64_t at = start, next; at < end; at = next) {
		const struct range *range = ranges_from(&regions->ranges, at);
		bool is_known = range && range->start <= at;

		next = MIN(end, is_known ? range->end : range ? range->start : end);
		if (is_known == mapped)
			confirm(regions, at, next);
	}
}

static bool is_unconfirmed(const struct regions *regions, const struct range *range)
{
	const struct range *span = ranges_from(&regions->unconfirmed, range->start);

	return span && span->start < range->end;
}

/* A list that lacks the process's first libraries was read while it was exiting, or replacing its
 * program, which is told of only afterwards. */
static bool is_of_an_ending_image(const struct regions *regions)
{
	for_each_range(range, &regions->ranges)
		if (range->stack == BEFORE_TRACING && range->kind == MEMORY_LIBRARY &&
		    is_unconfirmed(regions, range))
			return true;
	return false;
}

bool reconcile_narrow(struct regions *regions, const struct mapping_list *listing)
{
	uint64_t at = 0;

	for_each_range(own, &regions->own)
		confirm(regions, own->start, own->end);
	for (size_t i = 0; i < listing->count; i++) {
		const struct listed_mapping *mapping = &listing->mappings[i];

		confirm_agreement(regions, at, mapping->start, false);
		confirm_agreement(regions, mapping->start, mapping->end, true);
		if (mapping->is_exempt)
			confirm(regions, mapping->start, mapping->end);
		at = MAX(at, mapping->end);
	}
	confirm_agreement(regions, at, UINT64_MAX, false);
	if (regions->unconfirmed.count && is_of_an_ending_image(regions))
		reconcile_cancel(regions);
	return regions->unconfirmed.count;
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

void reconcile_finish(struct regions *regions, const struct mapping_list *listing, uint64_t time)
{
	size_t next = 0;

	/* Each change below confirms its own range. */
	for (const struct range *span; (span = ranges_from(&regions->unconfirmed, 0));) {
		uint64_t start = span->start, end = span->end;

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
