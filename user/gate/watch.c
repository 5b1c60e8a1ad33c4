#include "user/gate/watch.h"

#include "user/gate/timeouts.h"

#define SETTLING_TIME (20 * MILLISECOND)

void watch_begin(struct watch *watch, const struct process *process)
{
	struct threads threads = threads_list(process);

	for (size_t i = 0; i < threads.count && threads.count > 1 && !watch->has_sleepers; i++) {
		enum activity activity = thread_whereabouts(threads.all[i]).activity;

		watch->has_sleepers = activity == ACTIVITY_WAITING || activity == ACTIVITY_DELICATE;
	}
	free(threads.all);
}

bool watch_fears_child(const struct watch *watch, pid_t thread)
{
	return watch->has_sleepers && !watch->is_followed && thread_has_children(thread);
}

enum activity watch_activity(const struct watch *watch, pid_t thread, uint64_t deadline)
{
	struct whereabouts found;

	deadline = MIN(deadline, now() + SETTLING_TIME);
	while ((found = thread_whereabouts(thread)).activity == ACTIVITY_RUNNING &&
	       now() < deadline && watch_fears_child(watch, thread))
		usleep(1);
	if (found.activity == ACTIVITY_RESTING &&
	    (watch_fears_child(watch, thread) || sleep_may_begin_anew(thread, &found)))
		return ACTIVITY_WAITING;
	return found.activity;
}
