#include "user/gate/watch.h"

#define FIRST_LOOKS 16
#define LOOKING_PERIOD_MICROSECONDS 100
#define SETTLING_TIME (20 * MILLISECOND)

static enum activity look_at(struct watch *watch, pid_t thread)
{
	enum activity activity = thread_whereabouts(thread).activity;

	watch->has_sleepers |= activity == ACTIVITY_WAITING || activity == ACTIVITY_DELICATE;
	if (activity == ACTIVITY_DELICATE && !threads_have(&watch->delicate, thread))
		*APPEND(watch->delicate.all, watch->delicate.count) = thread;
	return activity;
}

/* The kernel does not say what a thread does while it runs, so it takes several looks. */
void watch_begin(struct watch *watch, const struct process *process)
{
	struct threads running = threads_list(process);

	for (int looks = 0; looks < FIRST_LOOKS && running.count; looks++) {
		size_t kept = 0;

		if (looks)
			usleep(LOOKING_PERIOD_MICROSECONDS);
		for (size_t i = 0; i < running.count; i++)
			if (look_at(watch, running.all[i]) == ACTIVITY_RUNNING &&
			    !thread_stop(running.all[i]))
				running.all[kept++] = running.all[i];
		running.count = kept;
	}
	free(running.all);
}

void watch_end(struct watch *watch)
{
	free(watch->delicate.all);
}

bool watch_fears_child(const struct watch *watch, pid_t thread)
{
	return watch->has_sleepers && !watch->is_followed && thread_has_children(thread);
}

enum activity watch_activity(struct watch *watch, pid_t thread, uint64_t deadline)
{
	enum activity activity;

	deadline = MIN(deadline, now() + SETTLING_TIME);
	while ((activity = look_at(watch, thread)) == ACTIVITY_RUNNING && now() < deadline &&
	       (threads_have(&watch->delicate, thread) || watch_fears_child(watch, thread)))
		usleep(1);
	return activity == ACTIVITY_RESTING && watch_fears_child(watch, thread) ? ACTIVITY_WAITING
										: activity;
}
