/* Stopping, resuming and releasing one thread of a target with ptrace.
 *
 * Apart from thread_seize(), every function needs the calling thread to be the thread's tracer.
 *
 * These functions poll for a stop, and never collect it with waitpid(). The stop so stays with the
 * kernel, and if allocbpf dies, the thread still gets the signal that it was about to take. Every
 * wait is limited to a few seconds.
 *
 * A stop timer stops a running thread while it is in no system call (see stop_timer.h). */
#pragma once

#include "user/arch/thread_registers.h"

enum stop {
	STOP_NONE,
	STOP_PLAIN,  /* on its way back to its own code, with signals yet to be looked at */
	STOP_SIGNAL, /* about to get a signal */
	STOP_TIMER,  /* for the signal of a stop timer, which is never passed on */
	STOP_SYSTEM_CALL,
	STOP_EVENT,  /* at a ptrace event, such as a fork or an exec */
	STOP_ENDING, /* about to exit */
};

/* Becomes the thread's tracer, which does not disturb it. OPTIONS are the PTRACE_O_ flags. Returns
 * false, with errno, if it cannot. */
bool thread_seize(pid_t thread, long options);

/* Has the thread stop before it runs any more of its code, and does not wait for that. A system
 * call that it is in is interrupted as by a signal: see activity.h. */
bool thread_interrupt(pid_t thread);

/* The stop that the thread is at now. */
enum stop thread_stop(pid_t thread);

/* Waits for the thread to stop. Returns STOP_NONE if it has ended, or has not stopped in time. */
enum stop thread_await_stop(pid_t thread);

/* Takes a stopped thread to a STOP_PLAIN, without letting it run any of its own code. */
bool thread_settle(pid_t thread);

/* If a SIGSTOP is on its way to the thread, takes the thread to the stop at which it would be
 * delivered. It runs none of its own code meanwhile. */
void thread_take_pending_stop(pid_t thread);

/* Lets a stopped thread run until its next system call has returned. */
bool thread_run_call(pid_t thread);

/* Has the kernel restart the system call that the stop interrupted, where it would otherwise fail
 * with EINTR. */
void thread_hide_stop(pid_t thread);

/* Lets a stopped thread go, with the signal that it was about to get, unless that is a stop
 * timer's. */
void thread_detach(pid_t thread);

/* The same, but the caller chooses the SIGNAL, which may be 0. Fails if the thread has been killed.
 */
bool thread_detach_with(pid_t thread, int signal);

/* For a thread that is about to get a SIGTRAP. If that came from a breakpoint which is no longer
 * there, this sets the thread back to run the instruction that is there now, and returns true: the
 * signal is then not to be delivered. The kernel does the same when it finds a uprobe's breakpoint
 * gone. */
bool thread_retry_breakpoint(pid_t thread);

/* For a thread that is about to get a SIGSEGV. Whether that is for the very address that it was to
 * run, as after a jump to nowhere. If so, STATE gets its registers. */
bool thread_faulted_at_pc(pid_t thread, struct thread_state *state);
