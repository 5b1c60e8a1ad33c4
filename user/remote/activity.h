/* What a thread is doing, and whether it could tell if ptrace stopped it now.
 *
 * A ptrace stop interrupts a system call just as a signal does. The kernel restarts some calls
 * where they were. Others fail with EINTR and have to be made again, and some return with only a
 * part of their work done. This sorts a thread into those classes from /proc/PID/syscall,
 * without touching it. A call that is not known counts as unsafe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The activities are in order, from the easiest to stop to the hardest. */
enum activity {
	ACTIVITY_RESTARTABLE, /* asleep in a call that the kernel takes up where it was */
	ACTIVITY_RUNNING,     /* perhaps in a call, since the kernel does not say */
	ACTIVITY_REPEATABLE,  /* asleep in a call that has to be made again; see timeouts.h */
	ACTIVITY_UNSAFE, /* asleep in a call that might return early, or cannot be interrupted */
	ACTIVITY_GONE,	 /* it has ended, or has no code of the process to go back to */
};

struct syscall_state {
	enum activity activity;
	/* The number of the system call. The fields below are 0 while the thread is running. */
	long call;
	uint64_t arguments[6];
	uint64_t sp, pc;
};

struct syscall_state thread_syscall_state(pid_t thread);

enum timeout_form {
	NOT_TIMED, /* it has no time-out, or an absolute one */
	IN_MILLISECONDS,
	IN_TIMESPEC,
	IN_RING_ARGUMENTS, /* a struct io_uring_getevents_arg */
	IN_FILE,	   /* the argument is a descriptor, which has settings */
};

/* A system call that can sleep. If it fails with EINTR it has done nothing, so it can be made
 * again. */
struct blocking_call {
	int number;
	enum activity activity;
	enum timeout_form form;
	unsigned argument; /* which argument has the time-out, counted from 0 */
};

/* Returns the description of the system call NUMBER; NULL if it is not known to be a blocking
 * call. */
const struct blocking_call *blocking_call_find(long number);
