/* The guard's threads that some target is waiting for. Each is bound to a CPU, and runs there ahead
 * of all ordinary threads. */
#pragma once

#include "user/base/error.h"

#include <stddef.h>

/* As real-time priorities, and so the lowest two that there are. */
enum urgency { URGENCY_OF_MENDING = 1, URGENCY_OF_TRAPS };

/* Returns how many CPUs we may run on, whatever we were started on. CPUS gets their numbers, to be
 * freed. */
size_t urgent_list_cpus(int **cpus);

/* Where real-time scheduling is forbidden, the thread gets the highest ordinary priority. */
struct error *urgent_start(void *(*run)(void *), void *context, int cpu, enum urgency urgency);

/* Has EPOLL tell each time that FD gets something new. */
struct error *urgent_listen(int epoll, int fd);
