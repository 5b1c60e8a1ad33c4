/* A scan finds out which regions and blocks of a process its resident pages belong to.
 *
 * The profile's thread begins it, by copying the regions and a sample of the blocks. Any thread
 * then adds the runs of pages that are in use, in address order, so the time taken follows what is
 * resident and not what is reserved. Last, the profile's thread stores the result in the process's
 * image (image.h): in its regions, its stacks and its RSS account (account.h). */
#pragma once

#include "user/profile/heap.h"

/* How many blocks a scan samples. This is enough to tell the resident fraction of a heap to within
 * a percent. */
#define BLOCK_SAMPLES 16384

/* A live block that stands for `weight` bytes of the heap. */
struct block_sample {
	uint64_t start, end;
	uint64_t weight;
	/* The stack's handle and not its index, as the stack may be removed during the scan. */
	uint32_t stack;
	float resident_share, swapped_share; /* fractions of the block, from 0 to 1 */
};

/* The memory that a scan needs for each sample. qsort() takes two more pointers for each element of
 * this size. */
#define SCAN_BYTES_PER_BLOCK (sizeof(struct block_sample) + 2 * sizeof(void *))

struct scan {
	struct region *regions;		      /* by address */
	uint64_t (*in_use)[PAGE_STATE_COUNT]; /* for each region, its bytes in each state */
	struct block_sample *blocks; /* sorted by address, and by stack after scan_conclude() */
	size_t region_count, block_count;
	size_t next_region, next_block;
	/* `blocks` has all live blocks, and not only a sample. */
	bool has_every_block;
	struct region_sums at_start, sums; /* when the RSS account began, and in this scan */
	/* The part of `sums.held` that lies in traced blocks, in bytes. */
	double in_blocks[HOLDER_COUNT];
};

void scan_begin(struct scan *scan, struct image *image);
void scan_deinit(struct scan *scan);

/* Call these three in this order, on any thread, with scan_add_run() once for each run of pages.
 * They do the sorting, so that the profile's thread need not. */
void scan_prepare(struct scan *scan);
void scan_add_run(void *scan, uint64_t start, uint64_t end, enum page_state state);
void scan_conclude(struct scan *scan);

/* Makes this scan the starting point of the image's RSS account. Call scan_keep() as well. */
void scan_start_account(struct scan *scan, struct image *image, const struct memory_size *size);

/* Stores the result of the scan in IMAGE. SIZE is what the kernel counted just after the scan, at
 * TIME. */
void scan_keep(struct scan *scan, struct image *image, const struct memory_size *size,
	       uint64_t time);
