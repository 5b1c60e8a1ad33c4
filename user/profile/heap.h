/* Recording an image's heap: the blocks that it allocates and releases.
 *
 * Each live block is kept with its size, age and stack, and its stack's figures change as it comes
 * and goes. A release of an unknown address is taken for that of a block older than the trace
 * (older_blocks.h). Any call that adds a block may have the budget reviewed, after which a stack's
 * index is no longer valid. */
#pragma once

#include "user/profile/image.h"

/* Frees the table of blocks. The figures stay. */
void image_drop_blocks(struct image *image);

/* Keeps the heap's figures as they are, and gives up its blocks. */
void image_freeze_heap(struct image *image, uint64_t time);

struct allocation {
	uint64_t address, size;
	uint64_t time;
	uint32_t stack;
	uint32_t weight;
};

void image_allocate(struct image *image, const struct allocation *allocation);
void image_release(struct image *image, uint64_t address, uint64_t time);

/* Counts a sample of the CPU clock that found STACK in the allocator. */
void image_spend_time(struct image *image, uint32_t stack);

/* While a block is in realloc it stays live, but the address is free for others. */
void image_begin_release(struct image *image, uint64_t address);
void image_finish_release(struct image *image, uint64_t address, uint64_t time);
void image_cancel_release(struct image *image, uint64_t address);

/* Whether the block's address is a real one, and not that of a release in progress. */
bool block_is_in_place(const struct block *block);

bool block_is_younger(const struct image *image, const struct block *block, uint64_t age,
		      uint64_t time);
