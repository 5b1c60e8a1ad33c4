/* Keeping clear of threads whose children could wake other threads during a pause.
 *
 * A SIGCHLD that would be ignored is not if it is for a thread under ptrace. The kernel then wakes
 * some other thread for it, out of whatever call that is in. */
#pragma once

#include "user/process/process.h"
#include "user/remote/activity.h"

struct sigchld_risk {
	bool has_sleepers; /* that a signal would disturb, beside other threads */
	bool is_followed;  /* the calling thread traces them all already */
};

void sigchld_risk_assess(struct sigchld_risk *risk, const struct process *process);

bool sigchld_risk_applies(const struct sigchld_risk *risk, pid_t thread);

/* A running thread that has a child to fear gets a while to fall asleep; none after DEADLINE. One
 * that rests counts as waiting, so that it is stopped only if there is no other. So does one whose
 * sleep could begin anew. */
enum activity sigchld_risk_activity(const struct sigchld_risk *risk, pid_t thread,
				    uint64_t deadline);
