/* Tracing a set of processes, from loading the BPF programs to taking the probes off again.
 *
 * A tracer decides which processes are traced, which probes they get, and when. One thread, called
 * the control thread, calls all of these functions and those in the headers below. The tracer
 * starts the ingest thread (ingest/ingest.h), which turns the events into figures. */
#pragma once

#include "user/control/attach.h"
#include "user/control/discovery.h"
#include "user/control/guard_notices.h"
#include "user/control/monitor.h"

/* Forks helper processes, so it must be called before any other thread is started. */
struct error *tracer_create(const struct tracer_options *options, struct tracer **tracer);
void tracer_destroy(struct tracer *tracer);

/* Starts the clock from which reports count elapsed time. Returns a text that names the targets and
 * their allocators, which the caller frees. */
char *tracer_begin(struct tracer *tracer);

/* Freezes the figures. */
void tracer_stop(struct tracer *tracer);

/* Takes all probes off. Another thread may take the final snapshot meanwhile. */
void tracer_detach(struct tracer *tracer);

bool tracer_has(const struct tracer *tracer, pid_t pid);
size_t tracer_target_count(const struct tracer *tracer);

/* Changes the max_overhead of the tracer's options. */
void tracer_limit_overhead(struct tracer *tracer, double max_overhead);

/* Returns the handle of the ingest thread, which lasts as long as the tracer. Other threads use
 * that handle, and never the tracer, to take snapshots. */
struct ingest *tracer_ingest(const struct tracer *tracer);
