/* The table of the heap blocks that one process holds, by address.
 *
 * It is exact until the total budget is used up and this table has had its share. From then on
 * small blocks are thinned and the survivors weighted (thinning.h), so sums stay unbiased and a
 * late leak still gets in.
 *
 * Every traced call of malloc or free comes here, and a process may hold many millions of blocks,
 * so it does not use base/hash_table.h. The blocks lie in the slots themselves, which makes a
 * search one cache miss. And the table is made of segments, each of which splits, merges or is
 * thinned by itself. So it never holds two copies of itself, and never keeps events waiting for
 * longer than one segment takes. */
#pragma once

#include "user/base/budget.h"
#include "user/profile/thinning.h"

#define STACK_INDEX_BITS 22
#define BIRTH_BITS 34

struct __attribute__((packed, aligned(8))) block {
	uint64_t address; /* never 0 */
	uint64_t size : 47;
	uint64_t stack : STACK_INDEX_BITS; /* an index into the table of stacks */
	uint64_t weight : WEIGHT_BITS;	   /* how many blocks this one stands for */
	/* When it was allocated, in milliseconds since its image's `birth_epoch`. */
	uint64_t born : BIRTH_BITS;
	/* Set if the block is older than `birth_epoch`. `born` is then in seconds since boot. */
	uint64_t born_in_seconds : 1;
	uint64_t reuses_older : 1; /* it has the address of a block older than the trace */
};

/* Called for each block that is added (SIGN is +1) or removed (SIGN is -1). A block whose weight
 * changes is reported as one removal and one addition. */
typedef void block_observer(void *context, const struct block *block, int sign);

struct live_blocks;

struct live_blocks *live_blocks_create(struct budget *budget, uint64_t seed,
				       block_observer *observer, void *context);

/* Frees the table without calling the observer. */
void live_blocks_destroy(struct live_blocks *blocks);

/* Adds BLOCK. Returns false if it replaced a block that had the same address. */
bool live_blocks_add(struct live_blocks *blocks, struct block block);

/* Removes the block at ADDRESS, and copies it to REMOVED unless that is NULL. Returns false if
 * there is no such block, as for one that is older than the trace. */
bool live_blocks_remove(struct live_blocks *blocks, uint64_t address, struct block *removed);

/* Frees about BYTES of the table's memory, or as much as it can. Blocks are dropped only if
 * MAY_THIN. */
void live_blocks_shrink(struct live_blocks *blocks, size_t bytes, bool may_thin);

/* Starts loading the memory that adding or removing ADDRESS will need. */
void live_blocks_prefetch(const struct live_blocks *blocks, uint64_t address);

/* Calls VISIT with CONTEXT for each block. VISIT may change the block's stack. */
void live_blocks_visit(struct live_blocks *blocks, void (*visit)(void *, struct block *),
		       void *context);

/* How many blocks thinning has dropped. */
uint64_t live_blocks_thinned(const struct live_blocks *blocks);
