#pragma once

#include "user/base/error.h"

#include <pthread.h>

/* NAME, of at most 15 bytes, is what top shows. */
struct error *thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
			   void *context);
