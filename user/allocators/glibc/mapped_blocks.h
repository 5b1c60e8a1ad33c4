/* Finding the blocks that glibc has given a mapping of their own.
 *
 * The kernel merges such mappings with their neighbours, so /proc does not show them. But each
 * starts with a header, so its first page is in use. The header is looked for where a region
 * begins, after a page that is not in use, and after another such block. Only sizes are read. */
#pragma once

#include "user/process/resident.h"
#include "user/remote/memory.h"

/* Set the first three members, and leave the rest zero. */
struct mapped_blocks {
	const struct process *process;
	const struct region *regions; /* the process's, by address */
	size_t region_count;

	struct mapped_block {
		uint64_t start, end;
	} * all; /* by address; neighbours are joined */
	size_t count;

	struct memory *memory;	   /* NULL until it is needed */
	size_t next_region, reads; /* where the search of `regions` is; and the reads so far */
	uint64_t last_run_end;	   /* the end address of the previous run of pages */
};

void mapped_blocks_deinit(struct mapped_blocks *blocks);

/* Call this for each run of pages that resident_runs() finds, in order. */
void mapped_blocks_add_run(struct mapped_blocks *blocks, uint64_t start, uint64_t end,
			   enum page_state state);
