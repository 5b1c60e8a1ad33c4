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
	uint64_t time;	/* in nanoseconds, by now() */
	unsigned image; /* how many times the process has called exec */
	const char *name;
	struct process_size size; /* as read at the last tick (monitor.h) */
	struct heap_choice heap;
	/* What the target's heap probes have cost since the watcher was last told. It is given as
	 * the nanoseconds that the target would have to run for that cost to be only max_overhead
	 * of its time. It is for the watcher to act on this. */
	uint64_t overhead_debt;
	void **note; /* a pointer that the watcher may keep for this target; starts as NULL */
};

/* The callbacks of a caller that decides whose heaps to trace. They run on the control thread. */
struct watcher {
	/* Called for each target at each full tick (monitor.h). Returns whether the watcher wants
	 * to be called for this target at each quick tick too. */
	bool (*on_tick)(void *context, const struct target_status *status);
	/* Called once for each target, when it is detached. ENDING is END_NOT_YET if the process
	 * still runs. The figures of its last image (the program since its last exec) are kept for
	 * snapshots only if this returns true, and then until MESSAGE_FORGET. */
	bool (*on_detach)(void *context, const struct target_status *status, struct ending ending);
	/* Called for a process that matches, and that the OOM killer has killed before it was a
	 * target. */
	void (*on_oom_victim)(void *context, const struct victim *victim, uint64_t time);
	void *context;
};

struct tracer_options {
	const struct process_match *match; /* of the processes to find; or NULL */
	struct watcher watcher;		   /* may be empty */
	/* Its `sizes` are ignored, and worked out from max_memory. */
	struct capture_options capture;
	/* --max-memory, in bytes */
	uint64_t max_memory;
	struct heap_choice heap; /* of each new target */
	/* The most CPU time that probes may cost a target, as a fraction of the target's own: 0.05
	 * is 5%. 0 means no limit. */
	double max_overhead;
	const char *unit_function; /* the function of --per, whose calls are counted; or NULL */
	/* In nanoseconds. Younger heap blocks are not reported as live. */
	uint64_t min_age;
	bool list_blocks; /* snapshots list single blocks as well as the sums for stacks */
	struct allocator_choice allocators;
	struct debug_sources debug_sources;
	struct heap_observer observer;
	/* Called with each problem that the user should know of but that does not end the run. It
	 * takes over the error. */
	void (*warn)(struct error *warning);
};

struct tracer;
struct target;
