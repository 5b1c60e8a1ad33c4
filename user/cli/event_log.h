/* The log that --trace asks for: a line on standard error for each allocation and release.
 *
 * The thread that counts events must not wait for a reader, so it puts them in a pipe, and a thread
 * of the log's own prints them. What does not fit in the pipe is left out of the log, and counted
 * there; the reports lose nothing. */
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
