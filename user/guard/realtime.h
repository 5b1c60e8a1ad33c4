/* Starting the guard's threads that a target may be waiting for.
 *
 * Each is bound to one CPU and has a real-time priority, so once woken it runs there ahead of
 * all ordinary threads, the target's among them. They are never joined, and last as long as the
 * guard. */
#pragma once

#include "user/base/error.h"

#include <stddef.h>

/* These are real-time priorities, the lowest two that there are. */
enum priority { PRIORITY_OF_REPAIRS = 1, PRIORITY_OF_TRAPS };

/* Returns how many CPUs the guard may run on, whatever affinity it was started with. *CPUS gets an
 * array of their numbers, which the caller frees. */
size_t realtime_list_cpus(int **cpus);

/* Starts a thread that calls RUN on this CPU. Where real-time scheduling is forbidden, the thread
 * gets the highest ordinary priority. */
struct error *realtime_start(void *(*run)(void *), void *context, int cpu, enum priority priority);

/* Adds FD to EPOLL, so that there is one event each time that FD gets new data. */
struct error *realtime_listen(int epoll, int fd);
