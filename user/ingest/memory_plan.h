/* How --max-memory is divided up, once, before anything is loaded.
 *
 * The BPF maps and the guard get fixed shares. The rest is one budget (base/budget.h), on which all
 * of the profile's tables draw as they need. All amounts of memory are in bytes. */
#pragma once

#include "user/capture/capture.h"

struct memory_plan {
	uint64_t total;
	struct map_sizes maps;
	size_t tables; /* the size of that budget: our anonymous memory, and the symbol helper's */
	size_t min_scratch; /* the part of the budget that is always kept free for a report */
	size_t report; /* what a report gets while tracing goes on, if the budget can spare it */
	/* Ceilings for the tables from which nothing can be evicted: the maps of processes' code,
	 * the copies of stacks, and the names of runtimes' frames. Nothing is set aside for
	 * them. */
	size_t code, payloads, runtime_frames;
	/* The most files of code that are kept open, and the most images (programs, from exec to
	 * exec) whose figures are kept after they have ended. */
	size_t max_modules, max_ended_images;
};

struct memory_plan plan_memory(const struct capture_options *options, uint64_t total,
			       unsigned cpu_count);
