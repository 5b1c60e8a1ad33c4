/* Avoiding the threads whose children could disturb other threads during a pause.
 *
 * The kernel normally drops a SIGCHLD that the process ignores, but not if it is for a thread
 * under ptrace. It then wakes some other thread for the signal, which may make that one's system
 * call fail with EINTR. So in a process that has such sleeping threads, one with children is
 * stopped only if there is no other way. */
#pragma once

#include "user/process/process.h"
#include "user/remote/activity.h"

struct sigchld_risk {
	bool has_sleepers; /* it has several threads, and a signal would disturb some */
	bool is_followed;  /* the calling thread traces them all already */
};

void sigchld_risk_assess(struct sigchld_risk *risk, const struct process *process);

/* Whether a child of this thread could wake another thread while this one is under ptrace. */
bool sigchld_risk_applies(const struct sigchld_risk *risk, pid_t thread);

/* The thread's activity, for choosing one to stop. A running thread to which the risk applies
 * gets a while to fall asleep, but none after DEADLINE. If it is in a restartable call, it
 * counts as repeatable, so that it is stopped only if there is no other. So does any thread
 * whose sleep could begin anew. */
enum activity sigchld_risk_activity(const struct sigchld_risk *risk, pid_t thread,
				    uint64_t deadline);
