#include "user/gate/thread.h"

#include "user/base/memory.h"
#include "user/base/text.h"
#include "user/binary/x86_64.h"
#include "user/gate/seccomp.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* What the kernel leaves in the result of a call that it has broken off. */
enum {
	RESTART_IF_ASKED = -512,
	RESTART_ALWAYS = -513,
	RESTART_UNLESS_HANDLED = -514,
	RESTART_BY_BLOCK = -516,
};

/* Each of these that fails with EINTR has done nothing, so it can be made again. */
static const struct blocking_call {
	short number;
	enum activity activity;
} blocking_calls[] = {
	{ SYS_futex, ACTIVITY_RESTING },	{ SYS_restart_syscall, ACTIVITY_RESTING },
	{ SYS_nanosleep, ACTIVITY_RESTING },	{ SYS_clock_nanosleep, ACTIVITY_RESTING },
	{ SYS_poll, ACTIVITY_RESTING },		{ SYS_ppoll, ACTIVITY_RESTING },
	{ SYS_select, ACTIVITY_RESTING },	{ SYS_pselect6, ACTIVITY_RESTING },
	{ SYS_wait4, ACTIVITY_RESTING },	{ SYS_waitid, ACTIVITY_RESTING },
	{ SYS_pause, ACTIVITY_RESTING },	{ SYS_rt_sigsuspend, ACTIVITY_RESTING },
	{ SYS_epoll_wait, ACTIVITY_WAITING },	{ SYS_epoll_pwait, ACTIVITY_WAITING },
	{ SYS_epoll_pwait2, ACTIVITY_WAITING }, { SYS_rt_sigtimedwait, ACTIVITY_WAITING },
	{ SYS_semop, ACTIVITY_WAITING },	{ SYS_semtimedop, ACTIVITY_WAITING },
	{ SYS_accept, ACTIVITY_WAITING },	{ SYS_accept4, ACTIVITY_WAITING },
	{ SYS_read, ACTIVITY_WAITING },		{ SYS_readv, ACTIVITY_WAITING },
	{ SYS_recvfrom, ACTIVITY_WAITING },	{ SYS_recvmsg, ACTIVITY_WAITING },
	{ SYS_msgrcv, ACTIVITY_WAITING },	{ SYS_mq_timedreceive, ACTIVITY_WAITING },
	{ SYS_flock, ACTIVITY_WAITING },	{ SYS_fcntl, ACTIVITY_WAITING },
	{ SYS_openat, ACTIVITY_WAITING },	{ SYS_open, ACTIVITY_WAITING },
	{ SYS_io_getevents, ACTIVITY_WAITING }, { SYS_io_uring_enter, ACTIVITY_WAITING },
	{ SYS_write, ACTIVITY_DELICATE },	{ SYS_writev, ACTIVITY_DELICATE },
	{ SYS_sendto, ACTIVITY_DELICATE },	{ SYS_sendmsg, ACTIVITY_DELICATE },
	{ SYS_sendmmsg, ACTIVITY_DELICATE },	{ SYS_recvmmsg, ACTIVITY_DELICATE },
	{ SYS_sendfile, ACTIVITY_DELICATE },	{ SYS_splice, ACTIVITY_DELICATE },
	{ SYS_connect, ACTIVITY_DELICATE },
};

static const struct blocking_call *find_call(long number)
{
	for (size_t i = 0; i < ARRAY_SIZE(blocking_calls); i++)
		if (blocking_calls[i].number == number)
			return &blocking_calls[i];
	return NULL;
}

static FILE *open_file(pid_t thread, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", thread, thread, name);
	return fopen(path, "re");
}

struct threads threads_list(const struct process *process)
{
	int fd = openat(process->directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	struct threads threads = { 0 };

	for (struct dirent *entry; directory && (entry = readdir(directory));)
		if (*entry->d_name != '.')
			*APPEND(threads.all, threads.count) =
				(pid_t)strtol(entry->d_name, NULL, 10);
	if (directory)
		closedir(directory);
	return threads;
}

/* A call that has sent something off, or waits for several things, returns what it has so far. */
static bool may_do_part(long number, const uint64_t *arguments)
{
	switch (number) {
	case SYS_recvfrom:
		return arguments[3] & MSG_WAITALL;
	case SYS_recvmsg:
		return arguments[2] & MSG_WAITALL;
	case SYS_io_getevents:
		return arguments[1] > 1;
	case SYS_io_uring_enter:
		return (uint32_t)arguments[1] || (uint32_t)arguments[2] > 1;
	default:
		return false;
	}
}

static enum activity activity_in(long number, const uint64_t *arguments)
{
	const struct blocking_call *call = find_call(number);

	return call && !may_do_part(number, arguments) ? call->activity : ACTIVITY_DELICATE;
}

/* The kernel says "running"; or gives a call's number and arguments, or -1, and then sp and pc. */
struct whereabouts thread_whereabouts(pid_t thread)
{
	SCOPED_FILE FILE *file = open_file(thread, "syscall");
	char line[256] = "", *next = line;
	uint64_t words[8] = { 0 };
	size_t count = 0;

	if (file && fgets(line, sizeof(line), file) && starts_with(line, "running"))
		return (struct whereabouts){ .activity = ACTIVITY_RUNNING };

	long number = strtol(line, &next, 10);

	while (count < ARRAY_SIZE(words) && *next == ' ')
		words[count++] = strtoull(next, &next, 16);
	if (count >= 2 && !words[count - 1])
		return (struct whereabouts){ .activity = ACTIVITY_GONE };
	if (count < 2)
		return (struct whereabouts){ .activity = thread_read_status(thread).is_gone
								 ? ACTIVITY_GONE
								 : ACTIVITY_RUNNING };
	return (struct whereabouts){ number < 0 ? ACTIVITY_RUNNING : activity_in(number, words),
				     words[count - 2], words[count - 1] };
}

struct thread_status thread_read_status(pid_t thread)
{
	SCOPED_FILE FILE *file = open_file(thread, "status");
	struct thread_status status = { .is_gone = true };
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		const char *value = strchrnul(line, '\t');

		if (starts_with(line, "VmRSS:"))
			status.is_gone = false;
		else if (starts_with(line, "State:"))
			status.is_stopped = starts_with(value, "\tT");
		else if (starts_with(line, "TracerPid:"))
			status.tracer = (pid_t)strtol(value, NULL, 10);
		else if (starts_with(line, "Seccomp:"))
			status.has_seccomp = strtol(value, NULL, 10);
		else if (starts_with(line, "x86_Thread_features:"))
			status.has_shadow_stack = strstr(value, "shstk");
	}
	return status;
}

bool thread_has_children(pid_t thread)
{
	SCOPED_FILE FILE *file = open_file(thread, "children");

	return file && getc(file) != EOF;
}

static enum stop read_stop(pid_t thread, int *signal)
{
	siginfo_t info;

	*signal = 0;
	if (ptrace(PTRACE_GETSIGINFO, thread, 0, &info))
		return STOP_NONE;

	int event =
		info.si_code > 0 && (info.si_code & 0x7f) == info.si_signo ? info.si_code >> 8 : 0;

	if (event == PTRACE_EVENT_STOP)
		return STOP_PLAIN;
	if (event)
		return event == PTRACE_EVENT_EXIT ? STOP_ENDING : STOP_EVENT;
	if (info.si_signo == SIGTRAP && info.si_code == (SIGTRAP | 0x80))
		return STOP_SYSTEM_CALL;
	*signal = info.si_signo;
	return STOP_SIGNAL;
}

enum stop thread_stop(pid_t thread)
{
	int signal;

	return read_stop(thread, &signal);
}

enum stop thread_await_stop(pid_t thread, uint64_t deadline)
{
	const unsigned quick_looks = 16;

	for (unsigned looks = 0;; looks++) {
		enum stop stop = thread_stop(thread);

		if (stop || now() > deadline ||
		    (looks > quick_looks && thread_read_status(thread).is_gone))
			return stop;
		usleep(MIN(looks, 1000));
	}
}

/* Passes on the signal that it has stopped for, if any. */
static bool resume(pid_t thread, enum __ptrace_request how)
{
	int signal;

	return read_stop(thread, &signal) && !ptrace(how, thread, 0, (long)signal);
}

bool thread_settle(pid_t thread)
{
	enum stop stop = thread_stop(thread);

	while (stop && stop != STOP_PLAIN && stop != STOP_ENDING) {
		if (ptrace(PTRACE_INTERRUPT, thread, 0, 0) || !resume(thread, PTRACE_CONT))
			return false;
		stop = thread_await_stop(thread, now() + THREAD_PATIENCE);
	}
	return stop == STOP_PLAIN;
}

bool thread_run_call(pid_t thread)
{
	for (int ends_to_come = 2; ends_to_come;) {
		enum stop stop = resume(thread, PTRACE_SYSCALL)
					 ? thread_await_stop(thread, now() + THREAD_PATIENCE)
					 : STOP_NONE;

		if (!stop || stop == STOP_ENDING)
			return false;
		ends_to_come -= stop == STOP_SYSTEM_CALL;
	}
	return true;
}

/* The kernel goes on with a timed wait through a system call that a filter may not expect. */
static bool may_restart_by_block(pid_t thread)
{
	const struct system_call call = { .number = SYS_restart_syscall, .unknown = UINT8_MAX };

	return !thread_read_status(thread).has_seccomp ||
	       seccomp_judge(thread, &call) == SECCOMP_ALLOWS;
}

void thread_hide_stop(pid_t thread)
{
	struct user_regs_struct registers;

	if (ptrace(PTRACE_GETREGS, thread, 0, &registers) || !find_call((long)registers.orig_rax))
		return;
	if ((long)registers.rax == -EINTR ||
	    ((long)registers.rax == RESTART_BY_BLOCK && !may_restart_by_block(thread)))
		ptrace(PTRACE_POKEUSER, thread, offsetof(struct user_regs_struct, rax),
		       (long)RESTART_UNLESS_HANDLED);
}

bool thread_runs_64_bit_code(pid_t thread)
{
	const unsigned user_code_segment = 0x33;
	struct user_regs_struct registers;

	return !ptrace(PTRACE_GETREGS, thread, 0, &registers) && registers.rip &&
	       registers.cs == user_code_segment;
}

void thread_detach(pid_t thread)
{
	resume(thread, PTRACE_DETACH);
}

void registers_restart_call(struct user_regs_struct *registers)
{
	long result = (long)registers->rax;

	if ((long)registers->orig_rax < 0 ||
	    (result != RESTART_IF_ASKED && result != RESTART_ALWAYS &&
	     result != RESTART_UNLESS_HANDLED && result != RESTART_BY_BLOCK))
		return;
	registers->rax = result == RESTART_BY_BLOCK ? SYS_restart_syscall : registers->orig_rax;
	registers->rip -= SYSTEM_CALL_BYTES;
}
