/* Answering the requests of threads that BPF holds because a copy of probed code may be about to
 * run.
 *
 * Such a thread is about to make a system call like mprotect, and spins in BPF until its request
 * is freed, for a second at most. It keeps the guard off its CPU meanwhile. So the guard repairs
 * the code from threads on two CPUs, of which one is sure not to be the held thread's. */
#pragma once

#include "user/guard/service.h"

/* Starts the two repairing threads, and the threads that catch traps (see traps.h). They all last
 * as long as the guard's process. */
struct error *holds_start(struct service *service);

/* Waits, for a limited time, until the requests that have been posted so far are answered. */
void holds_await_answers(const struct service *service);

/* Does what holds_await_answers() does, and then waits until the guard has no thread under
 * ptrace. */
void holds_finish(const struct service *service);
