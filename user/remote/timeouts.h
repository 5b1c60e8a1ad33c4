/* Finding out when a thread's wait, such as an epoll_wait, is due to time out.
 *
 * A ptrace stop makes such a call fail, and to make it again would start its time-out anew. So
 * before the stop, the time at which it is due is read from the kernel's timer. Whoever borrows
 * the thread can then have it wait for only the rest, as user/gate/resumed_wait.h does. Nothing
 * here touches the thread. */
#pragma once

#include "user/capture/pause_programs.h"
#include "user/process/process.h"
#include "user/remote/activity.h"

struct wait {
	pid_t thread;
	struct syscall_state syscall_state;
	struct sleep_timer timer; /* zeros if the call has no time-out that could begin anew */
	bool is_nearly_due;	  /* the time-out is so near that a pause could outlast it */
};

/* Whether a stop could make the sleep of an ACTIVITY_RESTARTABLE thread begin anew. The kernel
 * resumes a sleep of a given length through restart_syscall, which a seccomp filter may forbid.
 * Such a sleep is then treated like any other timed wait. */
bool sleep_may_begin_anew(pid_t thread, const struct syscall_state *syscall_state);

/* Fills in WAIT for a thread that is asleep, without touching the thread. Returns false if the
 * program could notice a stop: its call may have done a part of its work, or could not be made to
 * end when it is due. */
bool wait_examine(struct wait *wait, const struct process *process, pid_t thread);

/* Whether the thread is still in the same wait. */
bool wait_goes_on(const struct wait *wait, const struct process *process);
