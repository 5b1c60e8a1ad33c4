#include "user/remote/supervisor.h"

#include "user/base/memory.h"
#include "user/remote/give_up.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The supervisor's own waits are shorter. These are for when the kernel holds it up. */
#define SUPERVISOR_TIMEOUT (30 * SECOND)
#define TIMEOUT_AFTER_INTERRUPT (3 * SECOND)
#define POLLING_MILLISECONDS 20

#define NO_MORE_PROCESSES "Free some memory, or raise the limit on processes (ulimit -u)."

struct outcome {
	enum { UNFINISHED, SUCCEEDED, FAILED } state;
	int number;
	char cause[2 * PATH_MAX], remedy[PATH_MAX];
};

/* In a group of its own, it is out of reach of the terminal and of `kill %1`. */
_Noreturn static void serve(supervisor_work *work, void *context, struct outcome *outcome)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setpgid(0, 0);
	prctl(PR_SET_NAME, "allocbpf-pause");

	const struct error *error = work(context);

	if (error) {
		snprintf(outcome->cause, sizeof(outcome->cause), "%s", error->cause);
		snprintf(outcome->remedy, sizeof(outcome->remedy), "%s", error->remedy);
		outcome->number = error->number;
	}
	outcome->state = error ? FAILED : SUCCEEDED;
	_exit(0);
}

/* The supervisor has all signals blocked, so the user's Ctrl-C is pending there as it is here. */
static bool await_end(pid_t supervisor)
{
	SCOPED_FD int pidfd = (int)syscall(SYS_pidfd_open, supervisor, 0);
	uint64_t deadline = now() + SUPERVISOR_TIMEOUT;

	while (!waitpid(supervisor, NULL, WNOHANG)) {
		if (user_wants_to_leave()) {
			kill(supervisor, SIGINT);
			deadline = MIN(deadline, now() + TIMEOUT_AFTER_INTERRUPT);
		}
		if (now() > deadline)
			return false;
		poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, POLLING_MILLISECONDS);
	}
	return true;
}

static struct error *await(pid_t supervisor, const struct outcome *outcome)
{
	if (!await_end(supervisor))
		return error_new("It ends when the kernel lets it. See what it has left, with "
				 "`allocbpf check -p PID`.",
				 "allocbpf's process %d is stuck on the target", supervisor);
	if (outcome->state == SUCCEEDED)
		return NULL;
	if (outcome->state == UNFINISHED)
		return error_new("See what it has left, with `allocbpf check -p PID`.",
				 "allocbpf's process %d was killed at its work", supervisor);

	struct error *error = error_new(outcome->remedy, "%s", outcome->cause);

	error->number = outcome->number;
	return error;
}

struct error *supervisor_run(supervisor_work *work, void *context)
{
	struct outcome *outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (outcome == MAP_FAILED)
		return error_from_errno(NO_MORE_PROCESSES, "cannot start a process");

	pid_t supervisor = fork();

	if (!supervisor)
		serve(work, context, outcome);

	struct error *error =
		supervisor < 0 ? error_from_errno(NO_MORE_PROCESSES, "cannot start a process")
			       : await(supervisor, outcome);

	munmap(outcome, sizeof(*outcome));
	return error;
}
