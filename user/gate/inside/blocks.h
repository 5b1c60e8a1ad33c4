/* The set of sampled blocks that have not been released yet, kept inside the target. free()
 * looks here to learn whether allocbpf must hear of a block.
 *
 * It takes no lock, since a thread may be stopped, or the process may fork, at any instruction.
 * That is safe because the allocator itself puts all that happens to any one address in order.
 *
 * This is part of the gate, the code that --fast maps into a target. layout.h describes the levels
 * of the hash table, and user/arch/gate_abi.h the filter in front of it. */
#pragma once

#include "user/base/hash.h"
#include "user/gate/inside/own.h"

#include <stdbool.h>
#include <stddef.h>

/* A block that is being reallocated is kept with this bit set. Its address may be handed out and
 * sampled again before the call returns; or the call may never return, and the block lives on. */
#define BEING_REPLACED ((uint64_t)1 << 63)

static inline uint8_t *filter_count(struct gate_state *state, uint64_t block)
{
	return &state->filter[(uint32_t)block >> FILTER_SHIFT];
}

/* Adds CHANGE to the filter's count for BLOCK's page. A count that has reached UINT8_MAX never
 * changes again, since the true number of blocks is then unknown. */
static inline void filter_change(struct gate_state *state, uint64_t block, int change)
{
	uint8_t *count = filter_count(state, block), seen;

	do
		seen = LOAD(*count);
	while (seen != UINT8_MAX && seen + change >= 0 &&
	       !__sync_bool_compare_and_swap(count, seen, seen + change));
}

/* Puts NEW in the place of OLD in BLOCK's bucket of one level. */
static inline bool bucket_replace(struct gate_state *state, unsigned level, uint64_t block,
				  uint64_t old, uint64_t new)
{
	uint64_t index = BUCKETS_BELOW(level) + (hash_word(block) & (LEVEL_BUCKETS(level) - 1));
	struct bucket *bucket = &state->buckets[index];

	for (size_t i = 0; i < sizeof(bucket->blocks) / sizeof(*bucket->blocks); i++)
		if (LOAD(bucket->blocks[i]) == old &&
		    __sync_bool_compare_and_swap(&bucket->blocks[i], old, new))
			return true;
	return false;
}

/* Puts NEW in the place of OLD, at whichever level that is. */
static inline bool blocks_replace(struct gate_state *state, uint64_t block, uint64_t old,
				  uint64_t new)
{
	if (!block || !LOAD(*filter_count(state, block)))
		return false;
	for (unsigned level = 0; level < LEVEL_COUNT && LOAD(state->levels) >> level; level++) {
		if (bucket_replace(state, level, block, old, new)) {
			if (!new)
				filter_change(state, block, -1);
			return true;
		}
	}
	return false;
}

/* Adds BLOCK to the set, or returns false if there is no room. The block may be in the set already,
 * as when one function of the allocator got it from another. */
static inline bool blocks_add(struct gate_state *state, uint64_t block)
{
	if (blocks_replace(state, block, block, block))
		return true;
	for (unsigned level = 0; level < LEVEL_COUNT; level++) {
		if (!(LOAD(state->levels) >> level & 1))
			__sync_fetch_and_or(&state->levels, 1 << level);
		if (bucket_replace(state, level, block, 0, block)) {
			filter_change(state, block, 1);
			return true;
		}
	}
	return false;
}

/* This function and the next return false if BLOCK was not sampled. */
static inline bool blocks_remove(struct gate_state *state, uint64_t block)
{
	return blocks_replace(state, block, block, 0) ||
	       blocks_replace(state, block, block | BEING_REPLACED, 0);
}

static inline bool blocks_begin_replacing(struct gate_state *state, uint64_t block)
{
	return blocks_replace(state, block, block, block | BEING_REPLACED) ||
	       blocks_replace(state, block, block | BEING_REPLACED, block | BEING_REPLACED);
}

/* Ends a reallocation. STAYS says that the old block is still allocated. */
static inline void blocks_end_replacing(struct gate_state *state, uint64_t block, bool stays)
{
	blocks_replace(state, block, block | BEING_REPLACED, stays ? block : 0);
}
