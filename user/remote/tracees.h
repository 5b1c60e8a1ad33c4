/* The threads that a pause has taken hold of with ptrace, and how each is brought to a stop. */
#pragma once

#include "user/remote/stop_timer.h"
#include "user/remote/timeouts.h"

struct tracee {
	pid_t thread;
	struct stop_timer timer;
	bool is_interrupted; /* so it stops before it runs any more of its code */
	bool is_stopped;
};

struct tracees {
	const struct process *process;
	bool is_followed; /* the calling thread traces them all already, and will let them go on */
	struct tracee *all;
	size_t count;
	struct links timer_links;
};

/* NULL if the thread is not held. */
struct tracee *tracees_find(const struct tracees *tracees, pid_t thread);

/* Takes hold of a thread, and sees to it that it stops if that can be done unnoticed: at once if it
 * is still in WAIT, or rests and WAIT is NULL, and in user mode if it runs. Does not wait. It may
 * be called again when the thread is doing something else. A thread that has ended is no error. */
struct error *tracees_add(struct tracees *tracees, pid_t thread, const struct wait *wait);

/* Whether the thread has stopped by now. If so, any call that the stop broke off will go on. */
bool tracee_has_stopped(struct tracee *tracee);

/* For one that has stopped. The last of the holds takes its place. */
void tracees_release(struct tracees *tracees, struct tracee *tracee);

/* Lets all go on. A thread that never stopped stays traced until the calling thread ends. */
void tracees_release_all(struct tracees *tracees);

struct error *traced_by_another(const struct process *process, pid_t tracer);
