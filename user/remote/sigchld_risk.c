#include "user/remote/sigchld_risk.h"

#include "user/remote/timeouts.h"

#define SETTLING_TIME (20 * MILLISECOND)

bool sigchld_is_a_risk(const struct process *process)
{
	SCOPED_THREADS struct threads threads = threads_list(process->directory);

	for (size_t i = 0; i < threads.count && threads.count > 1; i++) {
		enum activity activity = thread_syscall_state(threads.all[i]).activity;

		if (activity == ACTIVITY_REPEATABLE || activity == ACTIVITY_UNSAFE)
			return true;
	}
	return false;
}

enum activity sigchld_risk_activity(bool is_a_risk, pid_t thread, uint64_t deadline)
{
	struct syscall_state found;

	deadline = MIN(deadline, now() + SETTLING_TIME);
	while ((found = thread_syscall_state(thread)).activity == ACTIVITY_RUNNING &&
	       now() < deadline && is_a_risk && thread_has_children(thread))
		usleep(1);
	if (found.activity == ACTIVITY_RESTARTABLE &&
	    ((is_a_risk && thread_has_children(thread)) || sleep_may_begin_anew(thread, &found)))
		return ACTIVITY_REPEATABLE;
	return found.activity;
}
