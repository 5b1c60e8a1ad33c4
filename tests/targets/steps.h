/* Takes the place of the C library's ptrace and pwrite in allocbpf, to kill it just before one of
 * its steps that act on a target. */
#pragma once

#include <linux/ptrace.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct doom {
	atomic_long steps_left;
	pid_t victim;
	bool takes_supervisor;
} * doom; /* shared with the supervisors */

static void (*before_write)(void);

static void die_before_step(long step, bool with_supervisor)
{
	doom = mmap(NULL, sizeof(*doom), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	*doom = (struct doom){ step, getpid(), with_supervisor };
}

static void take_step(void)
{
	if (!doom || --doom->steps_left)
		return;
	kill(doom->victim, SIGKILL);
	if (doom->takes_supervisor)
		raise(SIGKILL);
}

long ptrace(int request, pid_t thread, void *address, void *data)
{
	if (request != PTRACE_GETSIGINFO && request != PTRACE_GETREGS)
		take_step();
	return syscall(SYS_ptrace, request, thread, address, data);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
	take_step();
	if (before_write)
		before_write();
	return syscall(SYS_pwrite64, fd, bytes, size, offset);
}
