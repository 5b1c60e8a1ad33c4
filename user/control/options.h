/* What a tracer is created with.
 *
 * A plain trace gives every target the same probes. The daemon decides for each process instead, so
 * it supplies a watcher: callbacks by which the tracer shows it each target as time goes on. */
#pragma once

#include "user/ingest/ingest.h"
#include "user/process/match.h"

/* What a watcher is told of a target. Its pointers hold only during the call. */
struct target_status {
	const struct process *process;
	uint64_t time;
	unsigned image; /* the count of its execs */
	const char *name;
	struct process_size size; /* at the last tick */
	struct heap_choice heap;
	/* What its heap probes have cost since the watcher was last told, as the time that it would
	 * have to run for that to come to max_overhead. It is for the watcher to act on this. */
	uint64_t overhead_debt;
	void **note; /* the watcher's own, which starts as NULL */
};

/* For a caller that decides whose heaps to trace. It is called on the control thread. */
struct watcher {
	/* For each target, at each tick. Returns whether it is to be shown at each quick tick too.
	 */
	bool (*on_tick)(void *context, const struct target_status *status);
	/* Once for each target, when it is detached; if it has not ended, with END_NOT_YET. Its
	 * last image is kept for snapshots only if this returns true, and then until
	 * MESSAGE_FORGET. */
	bool (*on_detach)(void *context, const struct target_status *status, struct ending ending);
	/* For a process that matches, and that the OOM killer has killed before it was a target. */
	void (*on_oom_victim)(void *context, const struct victim *victim, uint64_t time);
	void *context;
};

struct tracer_options {
	const struct process_match *match; /* of the processes to find; or NULL */
	struct watcher watcher;		   /* may be empty */
	struct capture_options capture;	   /* less the sizes, which come from max_memory */
	uint64_t max_memory;
	struct heap_choice heap;   /* of each new target */
	double max_overhead;	   /* as a share; 0 for no limit */
	const char *unit_function; /* or NULL */
	uint64_t min_age;
	bool list_blocks;
	struct allocator_choice allocators;
	struct debug_sources debug_sources;
	struct heap_observer observer;
	/* Told of what does not end the run but should be known. Takes over the error. */
	void (*warn)(struct error *warning);
};

struct tracer;
struct target;
