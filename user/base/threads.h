/* Starting threads, and workers: threads that sleep until their owner has a job for them.
 *
 * A worker does what may block for long, such as writing a report, so that the thread which owns it
 * never waits. The jobs themselves are in the owner's own struct: it records one there, and then
 * wakes the worker. Wake-ups that come while the worker is busy become one, and none is lost. */
#pragma once

#include "user/base/error.h"

#include <pthread.h>
#include <stdint.h>

/* NAME, of at most 15 bytes, is what top shows. */
struct error *thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
			   void *context);

struct worker {
	pthread_t thread;
	int wake_fd;
};

/* After an error there is nothing to join. */
struct error *worker_start(struct worker *worker, const char *name, void *(*run)(void *),
			   void *context);
void worker_wake(struct worker *worker);

/* For the worker itself. Sleeps until it is woken, which returns true; or until the time DUE, which
 * may be NEVER; or until OUTPUT, which may be -1, can be written to. */
bool worker_sleep(struct worker *worker, uint64_t due, int output);

/* Wakes it, and waits for its thread, which must have been told to end. */
void worker_join(struct worker *worker);
