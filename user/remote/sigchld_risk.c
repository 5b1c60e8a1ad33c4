#include "user/remote/sigchld_risk.h"

#include "user/remote/timeouts.h"

#define SETTLING_TIME (20 * MILLISECOND)

void sigchld_risk_assess(struct sigchld_risk *risk, const struct process *process)
{
	SCOPED_THREADS struct threads threads = threads_list(process->directory);

	for (size_t i = 0; i < threads.count && threads.count > 1 && !risk->has_sleepers; i++) {
		enum activity activity = thread_syscall_state(threads.all[i]).activity;

		risk->has_sleepers = activity == ACTIVITY_REPEATABLE || activity == ACTIVITY_UNSAFE;
	}
}

bool sigchld_risk_applies(const struct sigchld_risk *risk, pid_t thread)
{
	return risk->has_sleepers && !risk->is_followed && thread_has_children(thread);
}

enum activity sigchld_risk_activity(const struct sigchld_risk *risk, pid_t thread,
				    uint64_t deadline)
{
	struct syscall_state found;

	deadline = MIN(deadline, now() + SETTLING_TIME);
	while ((found = thread_syscall_state(thread)).activity == ACTIVITY_RUNNING &&
	       now() < deadline && sigchld_risk_applies(risk, thread))
		usleep(1);
	if (found.activity == ACTIVITY_RESTARTABLE &&
	    (sigchld_risk_applies(risk, thread) || sleep_may_begin_anew(thread, &found)))
		return ACTIVITY_REPEATABLE;
	return found.activity;
}
