/* Recording the heap blocks that an image allocates and releases. An image is one process from one
 * exec to the next (image.h).
 *
 * Each live block is kept with its size, age and stack, and its stack's figures change as it comes
 * and goes. A release of an unknown address is taken for that of a block older than the trace
 * (older_blocks.h). Any call that adds a block may trigger eviction (eviction.h), after which stack
 * indexes that the caller holds are no longer valid. */
#pragma once

#include "user/profile/image.h"

/* Frees the image's table of live blocks. The figures of its stacks stay as they are. */
void image_drop_blocks(struct image *image);

/* Stops the heap view at TIME: its figures stay as they are, and its table of blocks is freed. */
void image_freeze_heap(struct image *image, uint64_t time);

struct allocation {
	uint64_t address, size;
	uint64_t time;
	uint32_t stack;	 /* an index into the table of stacks */
	uint32_t weight; /* how many blocks this one stands for; 1 unless sampled */
};

void image_allocate(struct image *image, const struct allocation *allocation);
void image_release(struct image *image, uint64_t address, uint64_t time);

/* Counts a sample of the CPU clock that found STACK in the allocator. */
void image_spend_time(struct image *image, uint32_t stack);

/* These three follow a block through realloc. After the first, the block still counts as live, but
 * another allocation may take its address. The second releases the block, and the third puts it
 * back because realloc failed. */
void image_begin_release(struct image *image, uint64_t address);
void image_finish_release(struct image *image, uint64_t address, uint64_t time);
void image_cancel_release(struct image *image, uint64_t address);

/* Whether BLOCK is stored under its real address, which is not so while its release is in
 * progress. */
bool block_is_in_place(const struct block *block);

/* Whether BLOCK is less than AGE old at TIME. Both are in nanoseconds. */
bool block_is_younger(const struct image *image, const struct block *block, uint64_t age,
		      uint64_t time);
