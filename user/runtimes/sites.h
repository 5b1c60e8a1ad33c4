/* From a runtime's frame as a walk finds it to the functions and lines that it stands for, with a
 * cache of the recent answers, within a budget.
 *
 * Naming reads the process, so it happens when a stack is first seen. If the code has gone by then,
 * the frame has no name, and never that of what took its place. */
#pragma once

#include "user/runtimes/runtimes.h"

/* This struct owns the frames that it names, so it must outlive the traces (stored stacks) that
 * have those frames. It cannot be moved in memory. */
struct runtime_sites {
	struct runtime_frames frames;
	HASH_MAP(struct runtime_site *) recent;
	struct budget budget; /* the memory for `recent` */
};

void runtime_sites_init(struct runtime_sites *sites, struct budget budget);
void runtime_sites_deinit(struct runtime_sites *sites);

/* Frees frames that no trace has, if room is short. To be called before each trace is built. */
void runtime_sites_make_room(struct runtime_sites *sites);

/* Returns the functions and lines for FRAME, the two words that a walk gave. The result is valid
 * until the next call. GENERATION comes from the record, and keeps the cached answers for different
 * processes apart. */
const struct runtime_site *runtime_sites_find(struct runtime_sites *sites,
					      const struct runtimes *runtimes, uint64_t generation,
					      const __u64 frame[2]);
