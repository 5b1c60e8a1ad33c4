/* Forks children that stay, and some that do not, and allocates in between. Each that stays says
 * "child PID", and then allocates now and then until its standard input ends. */
#include "target.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

SITE static void in_parent(void)
{
	use(malloc(100));
}

static void announce(pid_t pid)
{
	char line[32];

	snprintf(line, sizeof(line), "child %d\n", pid);
	say(line);
}

_Noreturn static void stay(void)
{
	announce(getpid());
	while (!poll(&(struct pollfd){ STDIN_FILENO, 0, 0 }, 1, 20))
		free(use(malloc(100)));
	_exit(0);
}

/* A child, a grandchild, and a daemon whose parent has gone. */
static void family(long unused)
{
	if (!fork()) {
		fork();
		stay();
	}

	pid_t brief = fork();

	if (!brief && (setsid() < 0 || fork()))
		_exit(0);
	if (!brief)
		stay();
	waitpid(brief, NULL, 0);
}

static void brief_children(long count)
{
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		if (!child && i % 8 == 0)
			execl("/bin/true", "true", NULL);
		if (!child)
			_exit(0);
		in_parent();
		waitpid(child, NULL, 0);
	}
}

static int share_memory(void *unused)
{
	return poll(&(struct pollfd){ STDIN_FILENO, 0, 0 }, 1, -1);
}

/* The second child is cleaned no sooner than the first would be. */
static void sharer(long unused)
{
	static char stack[1 << 16];

	require(clone(share_memory, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL) > 0);
	if (!fork())
		stay();
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "family", family, NULL },
		{ "brief-children", brief_children, NULL },
		{ "sharer", sharer, NULL },
		{ NULL, NULL, NULL },
	};

	play(scenes, argv);
	in_parent();
	say_and_wait("again\n");
	return 0;
}
