#include "user/base/ranges.h"

static int by_start(const struct range *left, const struct range *right)
{
	return COMPARE(left->start, right->start);
}

RB_GENERATE_INTERNAL(range_tree, range, node, by_start, __attribute__((unused)) static)

static void observe(const struct ranges *ranges, const struct range *range, int sign)
{
	if (ranges->observer)
		ranges->observer(ranges->context, range, sign);
}

static void insert_part(struct ranges *ranges, const struct range *whole, uint64_t start,
			uint64_t end)
{
	if (start >= end)
		return;

	struct range *part = budget_overdraw(ranges->budget, sizeof(*part));

	*part = *whole;
	part->offset += start - whole->start;
	part->start = start;
	part->end = end;
	RB_INSERT(range_tree, &ranges->tree, part);
	ranges->count++;
	observe(ranges, part, +1);
}

static void remove_part(struct ranges *ranges, struct range *range, uint64_t start, uint64_t end)
{
	RB_REMOVE(range_tree, &ranges->tree, range);
	ranges->count--;
	insert_part(ranges, range, range->start, start);
	insert_part(ranges, range, end, range->end);
	observe(ranges, range, -1);
	budget_free(ranges->budget, range, sizeof(*range));
}

void ranges_remove(struct ranges *ranges, struct range *range)
{
	remove_part(ranges, range, range->start, range->end);
}

void ranges_cut(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t born_before)
{
	struct range *next;

	if (start >= end)
		return;
	for (struct range *range = ranges_from(ranges, start); range && range->start < end;
	     range = next) {
		next = range_next(range);
		if (range->born <= born_before)
			remove_part(ranges, range, start, end);
	}
}

void ranges_put(struct ranges *ranges, const struct range *range)
{
	ranges_cut(ranges, range->start, range->end, RANGE_ANY_AGE);
	insert_part(ranges, range, range->start, range->end);
}

void ranges_fill(struct ranges *ranges, const struct range *range)
{
	for (uint64_t at = range->start; at < range->end;) {
		const struct range *taken = ranges_from(ranges, at);

		insert_part(ranges, range, at, taken ? MIN(taken->start, range->end) : range->end);
		at = taken ? taken->end : range->end;
	}
}

void ranges_clear(struct ranges *ranges)
{
	ranges_cut(ranges, 0, UINT64_MAX, RANGE_ANY_AGE);
}

struct range *ranges_from(const struct ranges *ranges, uint64_t address)
{
	struct range *found = NULL;

	for (struct range *at = RB_ROOT(&ranges->tree); at;) {
		if (at->end > address) {
			found = at;
			at = RB_LEFT(at, node);
		} else {
			at = RB_RIGHT(at, node);
		}
	}
	return found;
}

struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
	struct range *range = ranges_from(ranges, address);

	return range && range->start <= address ? range : NULL;
}

struct range *range_next(struct range *range)
{
	return RB_NEXT(range_tree, NULL, range);
}
