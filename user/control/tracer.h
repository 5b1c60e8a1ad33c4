/* Tracing a set of processes, from loading the BPF programs to taking the probes off again.
 *
 * A tracer decides which processes are traced, which probes they get, and when. One thread, called
 * the control thread, calls all of these functions and those in the headers below, except where a
 * comment allows any thread. The tracer starts the ingest thread (ingest/ingest.h), which turns the
 * events into figures. */
#pragma once

#include "user/control/attach.h"
#include "user/control/discovery.h"
#include "user/control/guard_notices.h"
#include "user/control/monitor.h"

/* Forks, so it must come before any other thread. */
struct error *tracer_create(const struct tracer_options *options, struct tracer **tracer);
void tracer_destroy(struct tracer *tracer);

/* Starts the clock of the reports. Returns the targets and their allocators in words, to be
 * freed. */
char *tracer_begin(struct tracer *tracer);

/* Freezes the figures. */
void tracer_stop(struct tracer *tracer);

/* Takes all probes off, which may go on beside the final snapshot. */
void tracer_detach(struct tracer *tracer);

/* Readable when tracer_handle_events() has work. */
int tracer_fd(const struct tracer *tracer);

bool tracer_has(const struct tracer *tracer, pid_t pid);
size_t tracer_target_count(const struct tracer *tracer);

void tracer_limit_overhead(struct tracer *tracer, double max_overhead);

/* Reads what a target has resident, while it is being held at its exit. */
void tracer_scan_at_exit(struct tracer *tracer, pid_t pid);

/* Any thread may call the rest. */

/* Drops the images that ended before TIME. */
void tracer_forget(struct tracer *tracer, uint64_t time);

/* With all rows, but no names yet. There is one at a time, so this waits for the last to be
 * released. */
struct snapshot *tracer_snapshot(struct tracer *tracer, bool final, struct scope scope);

/* Names the frames of the selected rows. */
void tracer_name(struct tracer *tracer, struct selection *selection);
