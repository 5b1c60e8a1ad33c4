/* Catching a thread that runs a copy which no system call has announced.
 *
 * That takes mutable code, as mutable_code.h calls it. While a process has some, BPF holds a thread
 * that has hit a copied breakpoint until it is repaired, and the kernel then raises no signal.
 *
 * That hold is not always to be had: older kernels make it too costly, a jump faults instead, a
 * process whose probes are off skips the lookup, and a thread may not spin on the last CPU that is
 * left to the guard. BPF then hears of the signal, but cannot wait there. So the guard has a
 * real-time thread on each CPU, which BPF wakes, and which runs ahead of the trapped one. It takes
 * that under ptrace, and passes the request on to be repaired. It never waits for the repair, since
 * the next trap may come at any time. */
#pragma once

#include "user/guard/service.h"

/* Starts the thread of one CPU, which lasts as long as the process. */
struct error *traps_start(struct service *service, int cpu);

/* Answers HOLD_BEFORE_TRAP and HOLD_AFTER_TRAP. */
void traps_answer(struct service *service, struct repair *repair,
		  const struct hold_request *request);
