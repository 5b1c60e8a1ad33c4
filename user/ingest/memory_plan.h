/* How --max-memory is divided between the BPF maps and the budget. */
#pragma once

#include "user/capture/capture.h"

struct memory_plan {
	uint64_t total;
	struct map_sizes maps;
	size_t tables;	    /* all of our anonymous memory, and the helper's */
	size_t min_scratch; /* of the budget, what is always kept free for a report */
	size_t report; /* what a report gets while tracing goes on, if the budget can spare it */
	/* The most of the budget for the tables that cannot give way. They take only what they use.
	 */
	size_t code, payloads, runtime_frames;
	size_t max_modules, max_ended_images;
};

struct memory_plan plan_memory(const struct capture_options *options, uint64_t total,
			       unsigned cpu_count);
