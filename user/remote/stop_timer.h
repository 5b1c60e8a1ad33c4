/* Stopping a running thread at a moment when it is in no system call.
 *
 * PTRACE_INTERRUPT takes effect wherever the thread is by then, and would cut short a `write` that
 * it has just begun. A stop timer is a perf event that ticks while the thread runs. At the first
 * tick that finds the thread in user mode, the kernel sends it a signal from the interrupt itself,
 * so the thread stops for its tracer before it can make another call.
 *
 * Where perf events are denied to us, BPF sends the signal instead: as the thread's next call ends,
 * or at a tick of the scheduler that finds it in none.
 *
 * The signal is one that the thread ignores, so nothing comes of it if the tracer dies. Only for a
 * thread that blocks or handles all of those is it SIGSTOP. */
#pragma once

#include "user/capture/links.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A timer is all zeros while it is not set. */
struct stop_timer {
	bool is_set;
	int signal;
	int event;	 /* the descriptor of the perf event; or -1 */
	uint32_t ticket; /* identifies the request to BPF, if there is no perf event */
};

/* Does the setup that would otherwise make the first stop_timer_start() slow. The caller closes
 * LINKS after the pause. */
void stop_timers_prepare(struct links *links);

/* Starts a timer for THREAD, which the caller has under ptrace. Returns false, with errno, if it
 * cannot. */
bool stop_timer_start(struct stop_timer *timer, pid_t thread, struct links *links);

/* Chooses another signal if the thread has blocked the timer's signal meanwhile, since BPF does not
 * send a blocked one. */
void stop_timer_renew(struct stop_timer *timer, pid_t thread);

/* Cancels the timer. If this returns false, the timer's signal is either pending or will never
 * come. If it returns true, the signal may still be on its way, and the thread is sure to stop for
 * it. */
bool stop_timer_end(struct stop_timer *timer);

/* Whether SIGNAL, which THREAD is about to get, came from a stop timer. */
bool stop_timer_has_sent(pid_t thread, const siginfo_t *signal);
