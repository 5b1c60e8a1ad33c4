/* What /proc says about the threads of a process. Reading it does not disturb them.
 *
 * A thread may end at any moment, so each answer may be out of date when it is returned. A thread
 * is named by its id alone, which is sure not to be reused only while the caller has it under
 * ptrace. */
#pragma once

#include "user/base/memory.h"

#include <sys/types.h>

#define SIGNAL_BIT(number) ((uint64_t)1 << ((number)-1))

struct threads {
	pid_t *all;
	size_t count;
};

#define SCOPED_THREADS SCOPED /* `all` comes first */

/* Lists the threads of the process whose /proc directory is given. The list is empty if the process
 * has gone. */
struct threads threads_list(int process_directory);

struct thread_status {
	bool is_gone;
	char state; /* T if job control has stopped it, and D in a sleep that nothing interrupts */
	bool has_seccomp, has_shadow_stack;
	pid_t tracer; /* the thread that has this one under ptrace; or 0 */
	/* Each is a set of SIGNAL_BIT()s. */
	uint64_t pending_signals, blocked_signals, ignored_signals, caught_signals;
};

struct thread_status thread_read_status(pid_t thread);

bool thread_has_children(pid_t thread);

/* Whether it is one of the workers that io_uring adds to a process, which run none of its code. */
bool thread_is_io_worker(pid_t thread);

/* Whether the signal would have no effect on the thread's process. */
bool thread_ignores_signal(pid_t thread, int signal);

/* Opens the file NAME in the thread's /proc directory. Returns NULL on failure. */
FILE *thread_open_file(pid_t thread, const char *name);
