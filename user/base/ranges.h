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
	uint64_t born;
	uint64_t offset; /* moves with the start */
	/* The rest is the owner's, and is the same in every piece of a range. */
	void *object;
	uint32_t stack;
	uint32_t weight : 24;
	uint32_t kind : 8;
	float shares[3];
	bool is_block;
	RB_ENTRY(range) node;
};

/* Told of each piece that comes (+1) and goes (-1). What remains of a range comes first. */
typedef void range_observer(void *context, const struct range *range, int sign);

struct ranges {
	RB_HEAD(range_tree, range) tree;
	size_t count;
	struct budget *budget; /* charged but never asked: the owner keeps within it */
	range_observer *observer;
	void *context;
};

#define RANGE_ANY_AGE UINT64_MAX

#define for_each_range(each, ranges) \
	for (struct range * (each) = ranges_from(ranges, 0); (each); (each) = range_next(each))

void ranges_put(struct ranges *ranges, const struct range *range);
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
