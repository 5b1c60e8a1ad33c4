/* The threads that a pause has under ptrace, and how each of them is brought to a stop.
 *
 * A thread that sleeps in a harmless system call is interrupted. One that runs gets a stop
 * timer, so that it stops in its own code and not in a call that it has just begun. No timer's
 * signal outlasts the pause. All of this is for the one thread that is their tracer.
 *
 * pause.h says what a pause is. */
#pragma once

#include "user/remote/stop_timer.h"
#include "user/remote/timeouts.h"

struct tracee {
	pid_t thread;
	struct stop_timer timer;
	bool is_interrupted; /* it will stop before it runs any more of its code */
	bool is_stopped;
};

struct tracees {
	const struct process *process;
	/* The threads belong to a command that we started. The calling thread traces them all
	 * already, and will let them go on. */
	bool is_followed;
	struct tracee *all;
	size_t count;
	struct links timer_links;
};

/* Returns the entry for THREAD, or NULL if it is not one of the tracees. */
struct tracee *tracees_find(const struct tracees *tracees, pid_t thread);

/* Takes a thread under ptrace, and has it stop if that can be done unnoticed. It is interrupted
 * at once if it is still in WAIT, or if WAIT is NULL and it is in a restartable call. If it
 * runs, it stops when it is next in user mode. This does not wait, and may be called again when
 * the thread is doing something else. A thread that has ended is no error. */
struct error *tracees_add(struct tracees *tracees, pid_t thread, const struct wait *wait);

/* Whether the thread has stopped by now. If so, any call that the stop interrupted will go on. */
bool tracee_has_stopped(struct tracee *tracee);

/* Lets a thread go that has stopped. The last of the tracees takes its place in the array. */
void tracees_release(struct tracees *tracees, struct tracee *tracee);

/* Lets all go on. A thread that never stopped stays traced until the calling thread ends. */
void tracees_release_all(struct tracees *tracees);

struct error *traced_by_another(const struct process *process, pid_t tracer);
