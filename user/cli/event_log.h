/* --trace: a line on standard error for each allocation and release.
 *
 * Events wait in a pipe for a thread of their own. What does not fit is left out of the log, and
 * counted there; the reports lose nothing. */
#pragma once

#include "user/ingest/options.h"

struct event_log;

struct error *event_log_create(struct event_log **log);

/* Starts its thread. */
struct error *event_log_start(struct event_log *log);

/* Writes out what is waiting. */
void event_log_destroy(struct event_log *log);

/* A heap_observer's `see`. */
void event_log_add(void *log, const struct heap_event *event);
