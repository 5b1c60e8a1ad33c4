/* One thread of a target under ptrace.
 *
 * Its stops are looked at and never waited for. That leaves each with the kernel, so a signal that
 * it was about to take is not lost if allocbpf dies. */
#pragma once

#include "user/base/clock.h"
#include "user/process/process.h"

#include <sys/user.h>

/* For a thread to get to its next stop. */
#define STOP_TIMEOUT (5 * SECOND)

#define USER_CODE_SEGMENT 0x33
#define SIGNAL_BIT(number) ((uint64_t)1 << ((number)-1))

/* What the kernel leaves in the result of a call that it has broken off. */
enum {
	RESTART_IF_ASKED = -512,
	RESTART_ALWAYS = -513,
	RESTART_UNLESS_HANDLED = -514,
	RESTART_BY_BLOCK = -516,
};

struct threads {
	pid_t *all; /* to be freed */
	size_t count;
};

struct thread_status {
	bool is_gone;
	char state; /* T if it is stopped by job control, and D if its sleep cannot be broken off */
	bool has_seccomp, has_shadow_stack;
	pid_t tracer;
	uint64_t pending_signals, blocked_signals, caught_signals;
};

enum stop {
	STOP_NONE,
	STOP_PLAIN, /* on its way back to its own code, with signals yet to be looked at */
	STOP_SIGNAL,
	STOP_TIMER, /* for the signal of a stop timer, which is never passed on */
	STOP_SYSTEM_CALL,
	STOP_EVENT,
	STOP_ENDING,
};

struct threads threads_list(const struct process *process);
struct thread_status thread_read_status(pid_t thread);
bool thread_has_children(pid_t thread);

/* Whether its seccomp filters, if it has any, allow this system call with any arguments. */
bool thread_may_call(pid_t thread, long number);

/* One of its files in /proc; or NULL. */
FILE *thread_open_file(pid_t thread, const char *name);

/* A number from its "stat" file, where fields count from 1; or 0. */
uint64_t thread_read_stat(pid_t thread, unsigned field);

/* These need the caller to be its tracer. */
enum stop thread_stop(pid_t thread);

/* STOP_NONE if it has ended, or has not stopped in time. */
enum stop thread_await_stop(pid_t thread);

/* Takes a stopped thread to a plain stop, before it can run any of its own code. */
bool thread_settle(pid_t thread);

/* If a SIGSTOP is on its way to the thread, takes the thread to the stop at which it would be
 * delivered. It runs none of its own code meanwhile. */
void thread_take_pending_stop(pid_t thread);

/* Lets a stopped thread run until its next system call has returned. */
bool thread_run_call(pid_t thread);

/* Sees to it that a system call that the stop broke into goes on. */
void thread_hide_stop(pid_t thread);

bool thread_runs_64_bit_code(pid_t thread);

void thread_detach(pid_t thread);

/* Does to REGISTERS what the kernel does to go on with a system call. */
void registers_restart_call(struct user_regs_struct *registers);

static inline bool threads_have(const struct threads *threads, pid_t thread)
{
	for (size_t i = 0; i < threads->count; i++)
		if (threads->all[i] == thread)
			return true;
	return false;
}
