/* A scan finds out which regions and blocks of a process its resident pages belong to.
 *
 * The profile's thread begins it, by copying the regions and a sample of the blocks. Any thread
 * then adds the runs of pages that are in use, in address order, so the time taken follows what is
 * resident and not what is reserved. Last, the profile's thread stores the result in the image: in
 * its regions, its stacks and its RSS account (account.h). */
#pragma once

#include "user/profile/heap.h"

/* Enough to tell the resident share of a heap to within a percent. */
#define BLOCK_SAMPLES 16384

/* A live block that stands for `weight` bytes of the heap. */
struct block_sample {
	uint64_t start, end;
	uint64_t weight;
	uint32_t stack; /* its handle, as the stack may go during the scan */
	float resident_share, swapped_share;
};

/* qsort() sorts elements of this size by way of two pointers each. */
#define SCAN_BYTES_PER_BLOCK (sizeof(struct block_sample) + 2 * sizeof(void *))

struct scan {
	struct region *regions;		      /* by address */
	uint64_t (*in_use)[PAGE_STATE_COUNT]; /* the bytes of each region */
	struct block_sample *blocks;	      /* by address; in the end, by stack */
	size_t region_count, block_count;
	size_t next_region, next_block;
	bool has_every_block;
	struct region_sums at_start, sums;
	double in_blocks[HOLDER_COUNT]; /* of the sums, the bytes in the blocks that were traced */
};

void scan_begin(struct scan *scan, struct image *image);
void scan_deinit(struct scan *scan);

/* These three are called in this order, and spare the profile's thread the work of sorting. */
void scan_prepare(struct scan *scan);
void scan_add_run(void *scan, uint64_t start, uint64_t end, enum page_state state);
void scan_conclude(struct scan *scan);

/* Makes the scan the start of the image's account. It must be kept too. */
void scan_start_account(struct scan *scan, struct image *image, const struct memory_size *size);

/* SIZE is what the kernel counted just after the scan, at TIME. */
void scan_keep(struct scan *scan, struct image *image, const struct memory_size *size,
	       uint64_t time);
