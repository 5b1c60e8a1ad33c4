/* The log that --trace asks for: a line on standard error for each allocation and release.
 *
 * The thread that counts events must not wait for a reader, so it puts them in a pipe, and a thread
 * of the log's own prints them. What does not fit in the pipe is left out of the log, and counted
 * there; the reports lose nothing. */
#pragma once

#include "user/ingest/options.h"

struct event_log;

struct error *event_log_create(struct event_log **log);

/* Starts the thread that prints the log. */
struct error *event_log_start(struct event_log *log);

/* Prints the events that are still waiting, and frees the log. */
void event_log_destroy(struct event_log *log);

/* Adds EVENT to the log, without blocking. This is meant as the `see` callback of a struct
 * heap_observer. */
void event_log_add(void *log, const struct heap_event *event);
