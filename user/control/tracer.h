/* Tracing a set of processes, from loading the programs to a snapshot that is ready to print.
 *
 * One thread controls the tracer. Any other may ask for snapshots. */
#pragma once

#include "user/allocators/detect.h"
#include "user/binary/debug_files.h"
#include "user/ingest/events.h"
#include "user/process/match.h"

/* How often tracer_glance() is meant to be called. */
#define GLANCE_INTERVAL (500 * MILLISECOND)

/* A target, as its watcher is told of it. */
struct sighting {
	const struct process *process;
	uint64_t time;
	unsigned image; /* the count of its execs */
	const char *name;
	struct process_size size; /* at the last tick */
	struct heap_choice heap;
	/* What its heap probes have cost since the last sighting, as the time that it would have to
	 * run for that to come to max_overhead. The tracer leaves it to the watcher to act on this.
	 */
	uint64_t overhead_debt;
	void **note; /* the watcher's own, which starts as NULL */
};

/* For a caller that decides whose heaps to trace. It is called on the controlling thread. */
struct watcher {
	/* For each target, at each tick. Returns whether it is to be seen at each glance too. */
	bool (*see)(void *context, const struct sighting *sighting);
	/* Once for each target, when it is let go of; if it has not ended, with END_NOT_YET. Its
	 * last image is kept for snapshots only if this returns true, and then until
	 * tracer_forget(). */
	bool (*part)(void *context, const struct sighting *sighting, struct ending ending);
	/* For a process that matches, and that the OOM killer has killed before it was a target. */
	void (*hear_of_victim)(void *context, const struct victim *victim, uint64_t time);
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

/* Forks, so it must come before any other thread. */
struct error *tracer_create(const struct tracer_options *options, struct tracer **tracer);
void tracer_destroy(struct tracer *tracer);

enum arrival {
	ARRIVAL_RUNNING,
	ARRIVAL_EXEC, /* it is held, and has just started its program */
	ARRIVAL_FORK, /* it is held, and has just been forked */
};

/* Returns once the process's probes are live. Does nothing if it is a target already. */
struct error *tracer_attach(struct tracer *tracer, const struct process *process,
			    enum arrival arrival);

/* Attaches to the processes that have come to match. Unless THOROUGH, it looks only at new and
 * young ones, which costs next to nothing when there are none. */
void tracer_discover(struct tracer *tracer, bool thorough);

/* For a watcher. A process of this name is taken on as soon as it starts, and not only once it
 * takes memory. */
void tracer_expect(struct tracer *tracer, const char *name, bool is_expected);

/* Starts tracing a target's heap afresh, or stops and keeps its figures. After an error it is not
 * traced. The capture's options must allow for the choice. */
struct error *tracer_choose_heap(struct tracer *tracer, pid_t pid, struct heap_choice heap);

void tracer_limit_overhead(struct tracer *tracer, double max_overhead);

/* Drops the images that ended before TIME. Any thread may ask. */
void tracer_forget(struct tracer *tracer, uint64_t time);

/* Catches up with a target that is being held, and probes what it has loaded. Until it is RELEASED,
 * it is held whenever it loads more. */
void tracer_catch_up(struct tracer *tracer, pid_t pid, bool released);

/* Reads what a target has resident, while it is being held at its exit. */
void tracer_scan_at_exit(struct tracer *tracer, pid_t pid);

/* For a target's thread that is being held at a breakpoint. Returns when that is out, if it was
 * ours. */
void tracer_await_guard(struct tracer *tracer);

/* For one that is being held before a SIGSEGV. If a copy of a gate's jump has led it astray, this
 * sets it back to the mended copy, and returns true. */
bool tracer_retry_stray(struct tracer *tracer, pid_t thread);

/* Whether it has code that will want to ptrace it, which only one may do. */
bool tracer_target_uses_ptrace(const struct tracer *tracer, pid_t pid);

bool tracer_has(const struct tracer *tracer, pid_t pid);

/* Starts the clock of the reports. Returns the targets and their allocators in words, to be
 * freed. */
char *tracer_begin(struct tracer *tracer);

/* Readable when tracer_tend() has work. */
int tracer_fd(const struct tracer *tracer);

/* Probes allocators that have been loaded, and lets go of processes that have ended. True if it
 * has taken on new ones for the watcher, which a glance will show it. */
bool tracer_tend(struct tracer *tracer);

/* Notes each target's size, as a tick does. */
void tracer_measure(struct tracer *tracer);

/* To be called every second or few: notes each target's size, and watches what its probes cost. */
void tracer_tick(struct tracer *tracer);

/* A tick for the targets that are new, have heap probes, or are watched closely. */
void tracer_glance(struct tracer *tracer);

size_t tracer_target_count(const struct tracer *tracer);

/* Freezes the figures. */
void tracer_stop(struct tracer *tracer);

/* Takes all probes off, which may go on beside the final snapshot. */
void tracer_detach(struct tracer *tracer);

/* With all rows, but no names yet. There is one at a time, so this waits for the last to be
 * released. */
struct snapshot *tracer_snapshot(struct tracer *tracer, bool final, struct scope scope);

/* Names the frames of the rows that are left. */
void tracer_name(struct tracer *tracer, struct snapshot *snapshot);

/* Destroys it, on the thread that asked for it. */
void tracer_release(struct tracer *tracer, struct snapshot *snapshot);
