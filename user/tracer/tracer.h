/* Tracing a set of processes, from loading the programs to a snapshot that is ready to print.
 *
 * One thread controls the tracer. One other may ask for snapshots. */
#pragma once

#include "user/binary/debug_files.h"
#include "user/tracer/fold.h"

struct tracer_options {
	struct capture_options capture; /* less the sizes, which come from max_memory */
	uint64_t max_memory;
	struct heap_choice heap;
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

/* Catches up with a target that is being held, and probes what it has loaded. Until it is RELEASED,
 * it is held whenever it loads more. */
void tracer_catch_up(struct tracer *tracer, pid_t pid, bool released);

/* Whether it has code that will want to ptrace it, which only one may do. */
bool tracer_target_uses_ptrace(const struct tracer *tracer, pid_t pid);

bool tracer_has(const struct tracer *tracer, pid_t pid);

/* Starts the clock of the reports. Returns the targets and their allocators in words, to be
 * freed. */
char *tracer_begin(struct tracer *tracer);

/* Readable when tracer_tend() has work. */
int tracer_fd(const struct tracer *tracer);

/* Probes allocators that have been loaded, and lets go of processes that have ended. */
void tracer_tend(struct tracer *tracer);

/* To be called about once a second: watches what the probes cost. */
void tracer_tick(struct tracer *tracer);

size_t tracer_target_count(const struct tracer *tracer);

/* Freezes the figures. */
void tracer_stop(struct tracer *tracer);

/* Takes all probes off, which may go on beside the final snapshot. */
void tracer_detach(struct tracer *tracer);

/* With all rows, but no names yet. */
struct snapshot *tracer_snapshot(struct tracer *tracer, bool final, struct scope scope);

/* Names the frames of the rows that are left. The names hold until the next call. */
void tracer_name(struct tracer *tracer, struct snapshot *snapshot);
