/* Thinning: keeping a random sample of blocks or regions when there is no memory for them all.
 *
 * Each item has a weight, which is the number of items that it stands for. At a given level, an
 * item must stand for at least 2^level bytes. One that stands for fewer is dropped with a chance of
 * one half, and otherwise has its weight doubled, until it does. That leaves every expected sum as
 * it was, so sums stay unbiased however often the level moves. Large items stay exact. */
#pragma once

#include "user/base/hash.h"

#define WEIGHT_BITS 23
#define MAX_THINNING_LEVEL 62

/* Returns the new weight of an item of SIZE bytes at this LEVEL, or 0 if the item is to be
 * dropped. */
static inline uint32_t thin_weight(uint64_t size, uint32_t weight, unsigned level, uint64_t *random)
{
	while ((size ?: 1) < ((uint64_t)1 << level) / weight && weight < 1U << (WEIGHT_BITS - 1)) {
		if (random_next(random) & 1)
			return 0;
		weight *= 2;
	}
	return weight;
}
