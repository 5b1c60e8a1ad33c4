/* Finding the moment at which a thread can be stopped with no effect on its process. */
#pragma once

#include "user/gate/thread.h"

struct watch {
	struct threads delicate; /* at some look, so they may be between two parts of a transfer */
	bool has_sleepers;	 /* that a signal would disturb */
	bool is_followed;	 /* the calling thread traces them all already */
};

/* Takes the first looks, for up to a few milliseconds. */
void watch_begin(struct watch *watch, const struct process *process);
void watch_end(struct watch *watch);

/* A SIGCHLD that would be ignored is not if it is for a thread under ptrace. The kernel then wakes
 * some other thread for it, out of whatever call that is in. */
bool watch_fears_child(const struct watch *watch, pid_t thread);

/* A thread that runs, but had better not be stopped, gets a while to fall asleep; none after
 * DEADLINE. One that rests but has a child to fear counts as waiting. */
enum activity watch_activity(struct watch *watch, pid_t thread, uint64_t deadline);
