#include "user/remote/ptrace.h"

#include "user/process/threads.h"
#include "user/remote/activity.h"
#include "user/remote/give_up.h"
#include "user/remote/seccomp.h"
#include "user/remote/stop_timer.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

/* How long a thread may take to get to its next stop. */
#define STOP_TIMEOUT (5 * SECOND)

bool thread_seize(pid_t thread, long options)
{
	return !ptrace(PTRACE_SEIZE, thread, 0, options);
}

bool thread_interrupt(pid_t thread)
{
	return !ptrace(PTRACE_INTERRUPT, thread, 0, 0);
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
		if (!thread_interrupt(thread) || !resume(thread, PTRACE_CONT))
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
	struct thread_state state;

	if (thread_state_read(thread, &state) && blocking_call_find(state.call) &&
	    (state.result == -EINTR ||
	     (state.result == RESTART_BY_BLOCK && !thread_may_call(thread, SYS_restart_syscall))))
		thread_set_call_result(thread, RESTART_UNLESS_HANDLED);
}

void thread_detach(pid_t thread)
{
	resume(thread, PTRACE_DETACH);
}

bool thread_detach_with(pid_t thread, int signal)
{
	return !ptrace(PTRACE_DETACH, thread, 0, (long)signal);
}

bool thread_retry_breakpoint(pid_t thread)
{
	struct thread_state state;
	siginfo_t info;

	return !ptrace(PTRACE_GETSIGINFO, thread, 0, &info) && thread_state_read(thread, &state) &&
	       thread_state_undo_trap(&state, thread, &info) && thread_state_write(thread, &state);
}

bool thread_faulted_at_pc(pid_t thread, struct thread_state *state)
{
	siginfo_t info;

	return !ptrace(PTRACE_GETSIGINFO, thread, 0, &info) && info.si_code > 0 &&
	       thread_state_read(thread, state) && (uintptr_t)info.si_addr == state->pc;
}
