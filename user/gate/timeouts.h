/* Borrowing a thread out of a wait, such as epoll_wait, without making the wait any longer.
 *
 * A stop breaks such a call off, and to make it again would start its time-out anew. So the time
 * at which it is due is worked out before the stop. Afterwards the thread waits for the rest of it
 * in the gate, and returns from there as it would have from the call. */
#pragma once

#include "user/gate/activity.h"
#include "user/process/process.h"

struct wait {
	pid_t thread;
	struct whereabouts whereabouts;
	uint64_t last_run;  /* when it fell asleep, by the scheduler's clock */
	uint64_t due;	    /* by now(); 0 if the call has no time-out */
	bool is_nearly_due; /* on a busy machine, a pause could outlast it */
};

/* For a thread that is ACTIVITY_WAITING. False if a stop would show after all: its call may have
 * done a part of its work, or there is no telling when it is due. Does not touch the thread. */
bool wait_examine(struct wait *wait, const struct process *process, pid_t thread);

/* Whether the thread has not woken since. */
bool wait_goes_on(const struct wait *wait);

/* Sets up the thread, which is stopped and about to make its call again, to wait until it is due.
 * Does nothing if the process has no gate. */
void wait_resume(const struct wait *wait, const struct process *process);
