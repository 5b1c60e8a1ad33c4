/* Threads, and the signals that none of them is to be interrupted by. */
#pragma once

#include "user/base/error.h"

#include <pthread.h>
#include <signal.h>

/* NAME, of at most 15 bytes, is what top shows. */
struct error *thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
			   void *context);

/* Returns a signalfd for NUMBERS, which ends with 0. It blocks them, so it must come before any
 * thread starts. MASK_BEFORE may be NULL. */
int signals_catch(const int *numbers, sigset_t *mask_before);
