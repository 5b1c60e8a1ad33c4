/* The threads that one thread of the guard has under ptrace, to keep them still while a
 * breakpoint or a jump is taken out of their way.
 *
 * Their parents see nothing of this, and the kernel lets them go if the guard dies. None is kept
 * for much over ten seconds. The owner never blocks on one of them, since a new request may come
 * at any time: it polls them every millisecond.
 *
 * guard.h says what the guard is for. */
#pragma once

#include "user/guard/service.h"

/* The longest that a thread is kept, in nanoseconds, to wait for it to stop and for the breakpoint
 * to be taken out. */
#define LONGEST_PTRACE_HOLD (10 * SECOND)

struct held_thread {
	struct hold_request request;
	const struct hold_request *slot; /* where that request was posted */
	uint64_t inode;	   /* the file whose uprobes must be off before it goes on; or 0 */
	uint64_t deadline; /* in monotonic nanoseconds */
	bool has_stopped;
	int signal; /* the signal that the thread was about to get */
};

struct held_threads {
	struct service *service;
	/* Says whether a thread that has stopped may be let go. It must eventually return true once
	 * the thread's deadline has passed. */
	bool (*may_go_on)(struct service *service, const struct held_thread *held);
	int epoll; /* has the other events that the owning thread waits for */
	struct held_thread *all;
	size_t count;
};

/* Takes the thread of the request in SLOT under ptrace, without stopping it. Returns false if the
 * thread has gone, or has another tracer. */
bool held_threads_add(struct held_threads *threads, const struct hold_request *slot,
		      uint64_t inode);

/* Lets go of those that may go on. One that has hit a breakpoint or a jump which is now gone
 * does not get its signal. Then waits for an event on `epoll`, but for only a millisecond if any
 * thread is still held. */
void held_threads_wait(struct held_threads *threads);
