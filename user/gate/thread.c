#include "user/gate/thread.h"

#include "user/arch/instruction.h"
#include "user/base/memory.h"
#include "user/base/text.h"
#include "user/gate/activity.h"
#include "user/gate/give_up.h"
#include "user/gate/seccomp.h"
#include "user/gate/stop_timer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

FILE *thread_open_file(pid_t thread, const char *name)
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

struct thread_status thread_read_status(pid_t thread)
{
	SCOPED_FILE FILE *file = thread_open_file(thread, "status");
	struct thread_status status = { .is_gone = true };
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		const char *value = strchrnul(line, '\t');

		if (starts_with(line, "VmRSS:"))
			status.is_gone = false;
		else if (starts_with(line, "State:"))
			status.state = value[!!*value];
		else if (starts_with(line, "SigPnd:"))
			status.pending_signals = strtoull(value, NULL, 16);
		else if (starts_with(line, "SigBlk:"))
			status.blocked_signals = strtoull(value, NULL, 16);
		else if (starts_with(line, "SigCgt:"))
			status.caught_signals = strtoull(value, NULL, 16);
		else if (starts_with(line, "TracerPid:"))
			status.tracer = (pid_t)strtol(value, NULL, 10);
		else if (starts_with(line, "Seccomp:"))
			status.has_seccomp = strtol(value, NULL, 10);
		else if (starts_with(line, "x86_Thread_features:"))
			status.has_shadow_stack = strstr(value, "shstk");
	}
	return status;
}

/* The second field is the thread's name, which may hold any character. */
uint64_t thread_read_stat(pid_t thread, unsigned field)
{
	SCOPED_FILE FILE *file = thread_open_file(thread, "stat");
	char line[1024] = "";
	const char *at = file && fread(line, 1, sizeof(line) - 1, file) ? strrchr(line, ')') : NULL;

	for (unsigned i = 2; i < field && at; i++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

bool thread_has_children(pid_t thread)
{
	SCOPED_FILE FILE *file = thread_open_file(thread, "children");

	return file && getc(file) != EOF;
}

bool thread_may_call(pid_t thread, long number)
{
	const struct system_call call = { .number = number, .unknown = UINT8_MAX };

	return !thread_read_status(thread).has_seccomp ||
	       seccomp_judge(thread, &call) == SECCOMP_ALLOWS;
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
	if (stop_timer_has_sent(thread, &info))
		return STOP_TIMER;
	*signal = info.si_signo;
	return STOP_SIGNAL;
}

enum stop thread_stop(pid_t thread)
{
	int signal;

	return read_stop(thread, &signal);
}

enum stop thread_await_stop(pid_t thread)
{
	const unsigned quick_looks = 16;
	uint64_t start = now();

	for (unsigned looks = 0;; looks++) {
		enum stop stop = thread_stop(thread);

		if (stop || should_give_up(start, STOP_TIMEOUT) ||
		    (looks > quick_looks && thread_read_status(thread).is_gone))
			return stop;
		usleep(MIN(looks, 1000));
	}
}

/* Passes on the signal that it has stopped for, if any, unless that is a stop timer's. */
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
		stop = thread_await_stop(thread);
	}
	return stop == STOP_PLAIN;
}

void thread_take_pending_stop(pid_t thread)
{
	uint64_t start = now();

	while (thread_read_status(thread).pending_signals & SIGNAL_BIT(SIGSTOP) &&
	       now() - start < STOP_TIMEOUT) {
		resume(thread, PTRACE_CONT);
		thread_await_stop(thread);
	}
}

bool thread_run_call(pid_t thread)
{
	for (int ends_to_come = 2; ends_to_come;) {
		enum stop stop =
			resume(thread, PTRACE_SYSCALL) ? thread_await_stop(thread) : STOP_NONE;

		if (!stop || stop == STOP_ENDING)
			return false;
		ends_to_come -= stop == STOP_SYSTEM_CALL;
	}
	return true;
}

/* The kernel goes on with a timed sleep through a system call that a filter may not expect. */
void thread_hide_stop(pid_t thread)
{
	struct user_regs_struct registers;

	if (ptrace(PTRACE_GETREGS, thread, 0, &registers) ||
	    !call_can_be_repeated((long)registers.orig_rax))
		return;
	if ((long)registers.rax == -EINTR || ((long)registers.rax == RESTART_BY_BLOCK &&
					      !thread_may_call(thread, SYS_restart_syscall)))
		ptrace(PTRACE_POKEUSER, thread, offsetof(struct user_regs_struct, rax),
		       (long)RESTART_UNLESS_HANDLED);
}

bool thread_runs_64_bit_code(pid_t thread)
{
	struct user_regs_struct registers;

	return !ptrace(PTRACE_GETREGS, thread, 0, &registers) && registers.rip &&
	       registers.cs == USER_CODE_SEGMENT;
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
