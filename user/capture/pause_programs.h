/* The BPF programs that help --fast to pause a target's threads without the target noticing.
 *
 * They read what ptrace cannot, such as the deadline of a sleep, and they can send a stop signal at
 * a moment when it interrupts no system call.
 *
 * Most targets need none of them, so they are loaded at the first call, and stay. They are for one
 * thread of allocbpf at a time, or for the process that it has forked and waits for. Each function
 * that fails sets errno. */
#pragma once

#include "user/capture/links.h"

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The kernel's timer that will end a thread's sleep. */
struct sleep_timer {
	uint64_t due; /* in nanoseconds by now(); never early, and at most two kernel ticks late */
	uint64_t setting; /* identifies the wait: it is the same at each reading during one wait */
};

/* Returns false if the thread has no such timer. */
bool sleep_timer_read(pid_t thread, struct sleep_timer *timer);

/* Reads one of a thread's seccomp filters into STEPS, which has room for BPF_MAXINSNS. Like
 * PTRACE_SECCOMP_GET_FILTER, returns its length, or fails with ENOENT after the last. */
long seccomp_filter_read(pid_t thread, long index, struct sock_filter *steps);

/* Stop signals are sent only while these LINKS are open. Does nothing if they are open already. */
bool stop_signals_attach(struct links *links);

/* Has SIGNAL sent to a thread that is under ptrace, once, at a moment when it is in no system call.
 * Returns a ticket for stop_signal_cancel(), or 0 on failure. */
uint32_t stop_signal_order(pid_t thread, int signal);

/* Withdraws an order. Returns false if it is too late, as the signal has been sent or is being
 * sent. */
bool stop_signal_cancel(uint32_t ticket);
