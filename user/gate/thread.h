/* One thread of a target under ptrace.
 *
 * Its stops are looked at and never waited for. That leaves each with the kernel, so a signal that
 * it was about to take is not lost if allocbpf dies. */
#pragma once

#include "user/base/clock.h"
#include "user/process/process.h"

#include <sys/user.h>

/* For a thread to get to its next stop. */
#define THREAD_PATIENCE (20 * SECOND)

/* What a stop would do to what a thread is doing. The better come first. */
enum activity {
	ACTIVITY_RESTING, /* nothing: the kernel takes its system call up where it was */
	ACTIVITY_RUNNING,
	ACTIVITY_WAITING,  /* its system call has to be made again, and a time-out begins anew */
	ACTIVITY_DELICATE, /* its system call might return early, with part of its work done */
	ACTIVITY_GONE,	   /* or it has no code of the process to go back to */
};

struct whereabouts {
	enum activity activity;
	uint64_t sp, pc; /* 0 while it runs */
};

struct threads {
	pid_t *all; /* to be freed */
	size_t count;
};

struct thread_status {
	bool is_gone, is_stopped; /* the second, by job control */
	bool has_seccomp, has_shadow_stack;
	pid_t tracer;
};

enum stop {
	STOP_NONE,
	STOP_PLAIN, /* on its way back to its own code, with signals yet to be looked at */
	STOP_SIGNAL,
	STOP_SYSTEM_CALL,
	STOP_EVENT,
	STOP_ENDING,
};

struct threads threads_list(const struct process *process);
struct whereabouts thread_whereabouts(pid_t thread);
struct thread_status thread_read_status(pid_t thread);
bool thread_has_children(pid_t thread);

/* These need the caller to be its tracer. */
enum stop thread_stop(pid_t thread);

/* STOP_NONE if it has ended, or has not stopped by DEADLINE. */
enum stop thread_await_stop(pid_t thread, uint64_t deadline);

/* Takes a stopped thread to a plain stop, before it can run any of its own code. */
bool thread_settle(pid_t thread);

/* Lets a stopped thread run until its next system call has returned. */
bool thread_run_call(pid_t thread);

/* Sees to it that a system call that the stop broke into goes on. */
void thread_hide_stop(pid_t thread);

/* False also for the workers that io_uring adds to a process, which run none of its code. */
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
