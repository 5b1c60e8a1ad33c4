/* Preloaded into allocbpf: kills it just before its DIE_AT'th step that acts on a target. Or ends
 * one of the processes in END_AT_WRITES before each of its writes. */
#include <linux/ptrace.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void step(void)
{
	static atomic_long taken;
	const char *last = getenv("DIE_AT");

	if (last && ++taken == strtol(last, NULL, 10))
		raise(SIGKILL);
}

static void end_next(void)
{
	static char *rest;
	pid_t next;

	rest = rest ?: getenv("END_AT_WRITES");
	if (rest && (next = (pid_t)strtol(rest, &rest, 10)) > 0 && !kill(next, SIGKILL))
		usleep(2000);
}

long ptrace(int request, pid_t thread, void *address, void *data)
{
	if (request != PTRACE_GETSIGINFO && request != PTRACE_GETREGS)
		step();
	return syscall(SYS_ptrace, request, thread, address, data);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
	step();
	end_next();
	return syscall(SYS_pwrite64, fd, bytes, size, offset);
}
