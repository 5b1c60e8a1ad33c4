/* The threads that one thread of the guard has under ptrace, to keep them still while a
 * breakpoint or a jump is taken out of their way.
 *
 * Their parents see nothing of this, and the kernel lets them go if the guard dies. None is kept
 * for much over ten seconds. The owner never blocks on one of them, since a new request may come
 * at any time: it polls them every millisecond. */
#pragma once

#include "user/guard/service.h"

/* How long a thread is kept: for it to stop, and for the breakpoint to be taken out. */
#define LONGEST_PTRACE_HOLD (10 * SECOND)

struct held_thread {
	struct hold_request request;
	const struct hold_request *slot; /* where that request was posted */
	uint64_t inode; /* of the file whose uprobes it waits to be rid of, if any */
	uint64_t deadline;
	bool has_stopped;
	int signal; /* that it was about to get */
};

struct held_threads {
	struct service *service;
	/* Asked of a thread that has stopped. It must come to say yes after the deadline. */
	bool (*may_go_on)(struct service *service, const struct held_thread *held);
	int epoll; /* for what the owner waits for */
	struct held_thread *all;
	size_t count;
};

/* Does not stop the thread. False if it has gone, or somebody else has it. */
bool held_threads_add(struct held_threads *threads, const struct hold_request *slot,
		      uint64_t inode);

/* Lets go of those that may go on. One that has hit a breakpoint or a jump which is now gone
 * does not get its signal. Then waits for an event on `epoll`, but for only a millisecond if any
 * thread is still held. */
void held_threads_wait(struct held_threads *threads);
