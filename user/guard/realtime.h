/* Starting the guard's threads that a target may be waiting for.
 *
 * Each is bound to one CPU and has a real-time priority, so once woken it runs there ahead of
 * all ordinary threads, the target's among them. They are never joined, and last as long as the
 * guard. */
#pragma once

#include "user/base/error.h"

#include <stddef.h>

/* As real-time priorities, and so the lowest two that there are. */
enum priority { PRIORITY_OF_REPAIRS = 1, PRIORITY_OF_TRAPS };

/* Returns how many CPUs we may run on, whatever we were started on. CPUS gets their numbers, to be
 * freed. */
size_t realtime_list_cpus(int **cpus);

/* Where real-time scheduling is forbidden, the thread gets the highest ordinary priority. */
struct error *realtime_start(void *(*run)(void *), void *context, int cpu, enum priority priority);

/* Has EPOLL tell each time that FD gets something new. */
struct error *realtime_listen(int epoll, int fd);
