/* Catching a thread that runs a copy of probed code which no system call has warned of.
 *
 * That can only happen in mutable code: see mutable_code.h. While a process has some, BPF holds
 * a thread that has hit a copied breakpoint until the copy is repaired, and the kernel then
 * raises no signal.
 *
 * Such a hold is not always possible. Older kernels make it too costly, a jump faults instead of
 * trapping, the kernel skips its look-up for a process whose probes are off, and a thread may
 * not spin on the last CPU that is left to the guard. BPF then hears of the signal, but cannot
 * wait there. So the guard has a real-time thread on each CPU, which BPF wakes, and which runs
 * ahead of the trapped thread. It takes that one under ptrace, and passes the request on to be
 * answered. It never waits for the repair, since the next trap may come at any time. */
#pragma once

#include "user/guard/service.h"

/* Starts the thread of one CPU, which lasts as long as the process. */
struct error *traps_start(struct service *service, int cpu);

/* Answers HOLD_BEFORE_TRAP and HOLD_AFTER_TRAP. */
void traps_answer(struct service *service, struct repair *repair,
		  const struct hold_request *request);
