/* Mending on behalf of a thread that is held because a copy of probed code may be about to run.
 *
 * Before a system call, the thread spins in BPF until its request is freed. So the guard has
 * threads for this on two CPUs, of which one is sure to be another than that thread's. */
#pragma once

#include "user/guard/service.h"

/* Starts those threads and the ones for traps, which all last as long as the process. */
struct error *holds_start(struct service *service);

/* Waits, for a limited time, until the requests that have been posted so far are answered. */
void holds_await_answers(const struct service *service);

/* The same, and then until no thread is under ptrace any longer. */
void holds_finish(const struct service *service);
