/* Starting threads, and workers: threads that sleep until their owner has a job for them.
 *
 * A worker does what may block for long, such as writing a report, so that the thread which owns it
 * never waits. The jobs themselves are in the owner's own struct: it records one there, and then
 * wakes the worker. Wake-ups that come while the worker is busy become one, and none is lost. */
#pragma once

#include "user/base/error.h"

#include <pthread.h>
#include <stdint.h>

/* Starts a thread. NAME, of at most 15 bytes, is the name that top shows for it. */
struct error *thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
			   void *context);

struct worker {
	pthread_t thread;
	int wake_fd;
};

/* Starts the worker's thread. If this fails, do not call worker_join(). */
struct error *worker_start(struct worker *worker, const char *name, void *(*run)(void *),
			   void *context);
void worker_wake(struct worker *worker);

/* Called on the worker's own thread. Sleeps until worker_wake() is called, until the time DUE,
 * which may be NEVER, or until the descriptor OUTPUT, which may be -1, is writable. Returns true if
 * worker_wake() was called. */
bool worker_sleep(struct worker *worker, uint64_t due, int output);

/* Wakes the worker and waits for its thread to end. The owner must first have told it to end. */
void worker_join(struct worker *worker);
