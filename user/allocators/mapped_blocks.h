/* Finding the blocks that glibc has given a mapping of their own.
 *
 * The kernel merges such mappings with their neighbours, so /proc does not show them. But each
 * starts with a header, so its first page is in use. The header is looked for where a region
 * begins, after a page that is not in use, and after another such block. Only sizes are read. */
#pragma once

#include "user/process/resident.h"
#include "user/remote/memory.h"

struct mapped_blocks {
	struct mapped_block {
		uint64_t start, end;
	} * all; /* by address; neighbours are joined */
	size_t count;

	const struct process *process;
	struct memory *memory; /* NULL until it is needed */
	const struct region *regions;
	size_t region_count, next_region;
	uint64_t last_run_end;
	size_t reads;
};

/* REGIONS are the process's, by address. */
void mapped_blocks_init(struct mapped_blocks *blocks, const struct process *process,
			const struct region *regions, size_t region_count);
void mapped_blocks_deinit(struct mapped_blocks *blocks);

/* To be given each of the process's resident_runs(). */
void mapped_blocks_add_run(struct mapped_blocks *blocks, uint64_t start, uint64_t end,
			   enum page_state state);
