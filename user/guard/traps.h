/* Catching a thread that runs a copy which no system call has announced.
 *
 * That takes open code: executable memory that can be changed at any time, because it is writable
 * too, or shared with another mapping. While a process has some, BPF holds a thread that has hit a
 * copied breakpoint until it is mended, and the kernel then raises no signal.
 *
 * That hold is not always to be had: a jump faults instead, a process whose probes are off skips
 * the lookup, and a thread may not spin on the last CPU that is left to the guard. BPF then hears
 * of the signal, but cannot wait there. So the guard has a real-time thread on each CPU, which BPF
 * wakes, and which runs ahead of the trapped one. It takes that under ptrace, and passes the
 * request on to be mended. It never waits for the mending, since the next trap may come at any
 * time. */
#pragma once

#include "user/guard/service.h"

/* Starts the thread of one CPU, which lasts as long as the process. */
struct error *traps_start(struct service *service, int cpu);

/* Turns the hold on, for a family that is about to have open code. */
void traps_expect(struct service *service, struct family *family);

/* The same, if the process has some now, or will once BECOMING_CODE is executable. */
void traps_expect_if_open(struct service *service, struct family *family,
			  const struct process *process, struct span becoming_code);

/* Turns it off if no family needs it any longer. For the main thread. */
void traps_review(struct service *service);

/* Answers HOLD_BEFORE_TRAP and HOLD_AFTER_TRAP. */
void traps_answer(struct service *service, struct mending *mending,
		  const struct hold_request *request);
