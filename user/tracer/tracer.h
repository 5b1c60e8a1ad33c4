/* Tracing a set of processes, from loading the programs to a snapshot that is ready to print.
 *
 * One thread controls the tracer. One other may ask for snapshots. */
#pragma once

#include "user/capture/capture.h"
#include "user/profile/snapshot.h"

struct tracer_options {
	struct capture_options capture; /* less the sizes, which come from max_memory */
	uint64_t max_memory;
	uint64_t min_age;
	/* Told of what does not end the run but should be known. Takes over the error. */
	void (*warn)(struct error *warning);
};

struct tracer;

/* Forks, so it must come before any other thread. */
struct error *tracer_create(const struct tracer_options *options, struct tracer **tracer);
void tracer_destroy(struct tracer *tracer);

/* Returns once the process's probes are live. */
struct error *tracer_attach(struct tracer *tracer, const struct process *process);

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

struct snapshot_request {
	bool final;
	enum sort_key sort;
	size_t top;
};

/* Valid until it is destroyed or the next one is asked for. */
struct snapshot *tracer_snapshot(struct tracer *tracer, const struct snapshot_request *request);
