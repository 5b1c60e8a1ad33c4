/* How --max-memory is divided up, once, before anything is loaded.
 *
 * The BPF maps and the guard get fixed shares. The rest is one budget (base/budget.h), on which all
 * of the profile's tables draw as they need. */
#pragma once

#include "user/capture/capture.h"

struct memory_plan {
	uint64_t total;
	struct map_sizes maps;
	size_t tables;	    /* the budget: our anonymous memory, and the symbol helper's */
	size_t min_scratch; /* of the budget, what is always kept free for a report */
	size_t report; /* what a report gets while tracing goes on, if the budget can spare it */
	/* Ceilings for the tables from which nothing can be evicted. Nothing is set aside for them.
	 */
	size_t code, payloads, runtime_frames;
	size_t max_modules, max_ended_images;
};

struct memory_plan plan_memory(const struct capture_options *options, uint64_t total,
			       unsigned cpu_count);
