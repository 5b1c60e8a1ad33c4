/* What the ingest thread is started with. None of it changes afterwards, so any thread may read it.
 * All that it points to must outlive the thread. */
#pragma once

#include "user/allocators/detect.h"
#include "user/ingest/memory_plan.h"
#include "user/symbols/symbolizer.h"

/* One allocation or release, as --trace prints it. A release has no size. */
struct heap_event {
	int pid;
	bool is_release;
	uint64_t address, size;
};

/* A callback that is shown every heap event. It runs on the ingest thread, so it must not block. */
struct heap_observer {
	void (*see)(void *context, const struct heap_event *event); /* may be NULL */
	void *context;
};

struct ingest_options {
	struct capture *capture;
	const struct capture_options *capture_options; /* those that `capture` was created with */
	struct memory_plan plan;
	struct symbolizer *symbolizer;
	const struct allocator_choice *allocators;
	struct heap_observer observer;
	const char *unit_function; /* of --per; or NULL */
	/* In nanoseconds. Younger heap blocks are not reported as live. */
	uint64_t min_age;
	bool list_blocks;    /* snapshots list single blocks as well as the sums for stacks */
	bool expects_heap;   /* if set, a report says why a process has no heap view */
	bool keeps_replaced; /* a program's figures stay in the profile after an exec replaces it */
};
