/* Keeping a fair sample of more items than there is room for.
 *
 * At a level, an item stands for at least 2^level bytes: a smaller one is dropped half the time
 * and doubled otherwise, until it does. Each toss leaves every expected sum as it was, so sums
 * stay unbiased whenever and however often the level moves. Large items stay exact. */
#pragma once

#include "user/base/hash.h"

#define WEIGHT_BITS 23
#define MAX_THINNING_LEVEL 62

/* The new weight of an item of SIZE, or 0 if it goes. */
static inline uint32_t thin_weight(uint64_t size, uint32_t weight, unsigned level, uint64_t *random)
{
	while ((size ?: 1) < ((uint64_t)1 << level) / weight && weight < 1U << (WEIGHT_BITS - 1)) {
		if (random_next(random) & 1)
			return 0;
		weight *= 2;
	}
	return weight;
}
