/* Stopping a running thread at a moment when it is in no system call.
 *
 * PTRACE_INTERRUPT takes effect wherever the thread is by then, and would cut short a `write` that
 * it has just begun. A stop timer is a perf event that ticks while the thread runs. At the first
 * tick that finds the thread in user mode, the kernel sends it a signal from the interrupt itself,
 * so the thread stops for its tracer before it can make another call.
 *
 * The signal is one that the thread ignores, so nothing comes of it if the tracer dies. Only for a
 * thread that blocks or handles all of those is it SIGSTOP. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* For a thread that the caller traces. Returns a descriptor, to be closed; or -1. */
int stop_timer_start(pid_t thread);

bool stop_timer_has_sent(const siginfo_t *signal);
