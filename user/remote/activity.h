/* What a thread is doing, and what a ptrace stop would do to that.
 *
 * A stop acts on a system call as a signal does: it breaks the call off. The kernel hides that for
 * some calls. Others have to be made again, and some return with only part of their work done. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Those that are easier to stop come first. */
enum activity {
	ACTIVITY_RESTARTABLE, /* asleep in a call that the kernel takes up where it was */
	ACTIVITY_RUNNING,     /* perhaps in a call, since the kernel does not say */
	ACTIVITY_REPEATABLE,  /* asleep in a call that has to be made again; see timeouts.h */
	ACTIVITY_UNSAFE, /* asleep in a call that might return early, or cannot be broken off */
	ACTIVITY_GONE,	 /* or it has no code of the process to go back to */
};

struct syscall_state {
	enum activity activity;
	long call; /* the rest is 0 while it runs */
	uint64_t arguments[6];
	uint64_t sp, pc;
};

struct syscall_state thread_syscall_state(pid_t thread);

/* Whether this system call has done nothing if it fails with EINTR. */
bool call_can_be_repeated(long number);
