/* An ordered set of address ranges that never overlap. A new range replaces what lay under it, and
 * cutting out a span splits the ranges that it touches.
 *
 * Records of system calls can arrive out of order, so each range has the time at which it was made,
 * and a cut spares the ranges that were made after the cut began. */
#pragma once

#include "user/base/budget.h"

#include <bsd/sys/tree.h>

struct range {
	uint64_t start, end;
	uint64_t born; /* the time at which the range was made */
	/* An offset of the owner's choosing, which grows by as many bytes as are cut off the
	 * front. */
	uint64_t offset;
	/* The owner of the set gives the following fields their meaning (see profile/region.h).
	 * They are copied to every piece when a range is split. */
	void *object;
	uint32_t stack;
	uint32_t weight : 24;
	uint32_t kind : 8;
	float shares[3];
	bool is_block;
	RB_ENTRY(range) node;
};

/* Called for each range that is added (SIGN is +1) or removed (SIGN is -1). When a range is cut,
 * the pieces that remain are reported before the removal. */
typedef void range_observer(void *context, const struct range *range, int sign);

struct ranges {
	RB_HEAD(range_tree, range) tree;
	size_t count;
	/* Is charged for each range, but its limit is left for the owner to enforce. */
	struct budget *budget;
	range_observer *observer;
	void *context;
};

/* As BORN_BEFORE, this makes ranges_cut() spare no range. */
#define RANGE_ANY_AGE UINT64_MAX

#define for_each_range(each, ranges) \
	for (struct range * (each) = ranges_from(ranges, 0); (each); (each) = range_next(each))

/* Adds a copy of RANGE, which replaces whatever lay at its addresses. */
void ranges_put(struct ranges *ranges, const struct range *range);
/* Removes the addresses from START up to END, except from ranges made after the time
 * BORN_BEFORE. */
void ranges_cut(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t born_before);

/* Adds only the parts of RANGE where there is nothing yet. */
void ranges_fill(struct ranges *ranges, const struct range *range);

void ranges_remove(struct ranges *ranges, struct range *range);
void ranges_clear(struct ranges *ranges);

/* The range that holds ADDRESS, or NULL. */
struct range *ranges_find(const struct ranges *ranges, uint64_t address);

/* The first range that ends above ADDRESS, or NULL. */
struct range *ranges_from(const struct ranges *ranges, uint64_t address);
struct range *range_next(struct range *range);
