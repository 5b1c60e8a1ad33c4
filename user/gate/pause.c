#include "user/gate/pause.h"

#include "user/base/clock.h"
#include "user/base/threads.h"
#include "user/gate/deputy.h"
#include "user/gate/refusal.h"
#include "user/gate/watch.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define CHOOSING_TIME (2 * SECOND)
#define POLLING_MICROSECONDS 100
#define STOPPING_TIME (100 * MILLISECOND)
#define REAPING_PERIOD (20 * MILLISECOND)

struct pause {
	const struct process *process;
	struct watch watch;
	struct threads held;
	size_t stopped;		/* the first so many of those have been seen to stop */
	struct threads parents; /* held although they have children, as they kept running */
	bool is_unsettled;	/* some thread has been held or let go since the last round */
	pause_work *work;
	void *context;
};

static struct error *traced_by_another(const struct process *process, pid_t tracer)
{
	return error_new("Detach the debugger first. " WITHOUT_FAST,
			 "pid %d is being traced by pid %d", process->pid, tracer);
}

static pid_t tracer_of(const struct process *process)
{
	return thread_read_status(process_live_thread(process)).tracer;
}

struct error *pause_obstacle(const struct process *process)
{
	pid_t tracer = tracer_of(process);

	return tracer && tracer != gettid() ? traced_by_another(process, tracer) : NULL;
}

/* Does not wait for it to stop. A thread that has ended is no error. */
static struct error *hold(struct pause *pause, pid_t thread)
{
	if (!pause->watch.is_followed && ptrace(PTRACE_SEIZE, thread, 0, PTRACE_O_TRACESYSGOOD)) {
		int number = errno;
		struct thread_status status = thread_read_status(thread);

		if (status.is_gone || number == ESRCH)
			return NULL;
		if (status.tracer)
			return traced_by_another(pause->process, status.tracer);
		errno = number;
		return error_from_errno("It takes CAP_SYS_PTRACE, and a kernel.yama.ptrace_scope "
					"below 3. " WITHOUT_FAST,
					"cannot hold pid %d with ptrace", pause->process->pid);
	}
	if (!thread_stop(thread))
		ptrace(PTRACE_INTERRUPT, thread, 0, 0);
	*APPEND(pause->held.all, pause->held.count) = thread;
	pause->is_unsettled = true;
	return NULL;
}

/* Whether the follower has yet to be told of the thread's stop. */
static bool has_news(pid_t thread)
{
	siginfo_t info = { 0 };

	return !waitid(P_PID, thread, &info, WSTOPPED | WNOHANG | WNOWAIT | __WALL) && info.si_pid;
}

/* 0 if all that are left are delicate, or none is. */
static pid_t choose_thread(struct pause *pause)
{
	struct threads threads = threads_list(pause->process);
	enum activity best = ACTIVITY_DELICATE;
	uint64_t deadline = now() + STOPPING_TIME;
	pid_t chosen = 0;

	for (size_t i = 0; i < threads.count && best != ACTIVITY_RESTING; i++) {
		pid_t thread = threads.all[i];
		enum activity activity = pause->watch.is_followed && thread_stop(thread)
						 ? ACTIVITY_RESTING
						 : watch_activity(&pause->watch, thread, deadline);

		if (activity < best && !threads_have(&pause->held, thread)) {
			best = activity;
			chosen = thread;
		}
	}
	free(threads.all);
	return chosen;
}

struct error *pause_one(struct pause *pause, pid_t *thread)
{
	watch_begin(&pause->watch, pause->process);
	for (uint64_t deadline = now() + CHOOSING_TIME; now() < deadline; usleep(1000)) {
		if (!process_live_thread(pause->process))
			return process_slipped_away(pause->process);
		if (!(*thread = choose_thread(pause)))
			continue;

		struct error *error = hold(pause, *thread);

		if (error)
			return error;

		enum stop stop = thread_await_stop(*thread, now() + THREAD_PATIENCE);

		if (pause->watch.is_followed &&
		    (stop == STOP_ENDING || (stop == STOP_EVENT && has_news(*thread))))
			return process_slipped_away(pause->process);
		if (!thread_settle(*thread))
			continue;
		thread_hide_stop(*thread);
		if (thread_runs_64_bit_code(*thread))
			return NULL;
	}
	return error_new("Try again when it is doing something else. " WITHOUT_FAST,
			 "every thread of pid %d is in a system call that a pause could cut short",
			 pause->process->pid);
}

/* Deals with the threads that have stopped since. One that has just forked goes on at once. */
static void attend_to_stops(struct pause *pause, uint64_t deadline)
{
	struct threads *held = &pause->held;

	for (size_t i = pause->stopped; i < held->count; i++) {
		pid_t thread = held->all[i];

		if (!thread_stop(thread))
			continue;
		thread_hide_stop(thread);
		if (watch_fears_child(&pause->watch, thread) &&
		    !threads_have(&pause->parents, thread) && now() < deadline) {
			thread_detach(thread);
			held->all[i--] = held->all[--held->count];
			pause->is_unsettled = true;
		} else {
			held->all[i] = held->all[pause->stopped];
			held->all[pause->stopped++] = thread;
		}
	}
}

static bool is_any_yet_to_stop(const struct pause *pause)
{
	for (size_t i = pause->stopped; i < pause->held.count; i++)
		if (!thread_read_status(pause->held.all[i]).is_gone)
			return true;
	return false;
}

/* Holds the threads that it may and has not yet. */
static struct error *hold_more(struct pause *pause, uint64_t deadline)
{
	struct threads threads = threads_list(pause->process);
	struct error *error = NULL;

	for (size_t i = 0; i < threads.count && !error; i++) {
		pid_t thread = threads.all[i];

		if (threads_have(&pause->held, thread) ||
		    watch_activity(&pause->watch, thread, deadline) > ACTIVITY_RUNNING)
			continue;
		if (watch_fears_child(&pause->watch, thread))
			*APPEND(pause->parents.all, pause->parents.count) = thread;
		error = hold(pause, thread);
		attend_to_stops(pause, deadline);
	}
	free(threads.all);
	return error;
}

/* A thread that is slow to stop is in the kernel or waits for a CPU, so it runs no code either. */
struct error *pause_all(struct pause *pause)
{
	struct error *error;

	watch_begin(&pause->watch, pause->process);

	uint64_t deadline = now() + STOPPING_TIME;

	do {
		pause->is_unsettled = false;
		error = hold_more(pause, deadline);
		while (is_any_yet_to_stop(pause) && now() < deadline) {
			usleep(POLLING_MICROSECONDS);
			attend_to_stops(pause, deadline);
		}
	} while (pause->is_unsettled && !error);
	return error;
}

/* Keeps hold of those that have yet to stop. */
static void let_go(struct threads *held)
{
	size_t kept = 0;

	for (size_t i = 0; i < held->count; i++) {
		pid_t thread = held->all[i];

		if (thread_stop(thread)) {
			thread_hide_stop(thread);
			thread_detach(thread);
		} else if (!thread_read_status(thread).is_gone) {
			held->all[kept++] = thread;
		}
	}
	held->count = kept;
}

static void *work_and_let_go(void *context)
{
	struct pause *pause = context;

	setpriority(PRIO_PROCESS, gettid(), PRIO_MIN); /* the target is waiting */

	struct error *error = pause->work(pause, pause->context);
	uint64_t deadline = now() + THREAD_PATIENCE;

	for (let_go(&pause->held); pause->held.count && now() < deadline; let_go(&pause->held))
		usleep(POLLING_MICROSECONDS);
	return error;
}

/* An exec waits for the tracer to see the other threads end, and meanwhile blocks it. */
static void reap_ended_threads(const struct process *process)
{
	struct threads threads = threads_list(process);

	for (size_t i = 0; i < threads.count; i++)
		if (threads.all[i] != process->pid && thread_read_status(threads.all[i]).is_gone)
			waitpid(threads.all[i], NULL, WNOHANG | __WALL);
	free(threads.all);
}

static struct error *work_in_thread(void *context)
{
	struct pause *pause = context;
	pthread_t thread;
	void *error = thread_start(&thread, "allocbpf-pause", work_and_let_go, pause);

	if (error)
		return error;
	for (;; reap_ended_threads(pause->process)) {
		uint64_t due = now() + REAPING_PERIOD;
		struct timespec time = { (time_t)(due / SECOND), (long)(due % SECOND) };

		if (!pthread_clockjoin_np(thread, &error, CLOCK_MONOTONIC, &time))
			return error;
	}
}

struct error *pause_run(const struct process *process, pause_work *work, void *context)
{
	struct pause pause = {
		.process = process,
		.watch.is_followed = tracer_of(process) == gettid(),
		.work = work,
		.context = context,
	};
	struct error *error = pause.watch.is_followed ? work(&pause, context)
						      : deputy_run(work_in_thread, &pause);

	free(pause.held.all);
	free(pause.parents.all);
	watch_end(&pause.watch);
	return error;
}
