/* Catching a thread that has hit a copied breakpoint, before it gets its SIGTRAP.
 *
 * BPF hears of the signal but cannot wait there. So the guard has a real-time thread on each CPU,
 * which BPF wakes, and which then runs ahead of the trapped one. If the breakpoint is ours, it
 * takes that thread under ptrace, and passes the request on to be mended. It does nothing that
 * could block, since the next trap may come at any time. */
#pragma once

#include "user/guard/service.h"

/* Starts the thread of one CPU, which lasts as long as the process. */
struct error *traps_start(struct service *service, int cpu);
