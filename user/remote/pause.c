#include "user/remote/pause.h"

#include "user/base/threads.h"
#include "user/process/freezer.h"
#include "user/remote/give_up.h"
#include "user/remote/ptrace.h"
#include "user/remote/refusal.h"
#include "user/remote/sigchld_risk.h"
#include "user/remote/supervisor.h"
#include "user/remote/tracees.h"

#include <sys/resource.h>
#include <sys/wait.h>

#define CHOOSING_TIME (2 * SECOND)
#define CHOOSING_MICROSECONDS 500
#define CATCHING_TIME (20 * MILLISECOND) /* for a running thread, before a waiting one is taken */
#define POLLING_MICROSECONDS 100
#define STOPPING_TIME (100 * MILLISECOND)
#define REAPING_PERIOD (20 * MILLISECOND)

struct pause {
	const struct process *process;
	bool fears_sigchld; /* never for a command, whose threads are all under ptrace anyway */
	struct tracees tracees;
	struct wait wait;	/* that pause_one() has interrupted; zeros if there is none */
	struct threads parents; /* held although they have children, as they kept running */
	bool is_unsettled;	/* some thread may still be running its code */
	pause_work *work;
	void *context;
};

/* The thread that would be best to borrow. */
struct choice {
	pid_t thread; /* or 0 */
	enum activity activity;
	struct wait wait;
};

struct error *pause_obstacle(const struct process *process)
{
	pid_t tracer = process_thread_status(process).tracer;

	if (process_is_frozen(process))
		return error_new("Thaw it first. " WITHOUT_FAST, "pid %d is in a frozen cgroup",
				 process->pid);
	return tracer && tracer != gettid() ? traced_by_another(process, tracer) : NULL;
}

/* Whether a thread that waits is a better choice than the best so far. */
static bool prefer_waiter(const struct pause *pause, struct choice *best, pid_t thread,
			  uint64_t looked)
{
	struct wait wait;

	if (best->activity < ACTIVITY_REPEATABLE || (best->thread && !best->wait.timer.due))
		return false;
	if (!wait_examine(&wait, pause->process, thread) || (wait.timer.due && best->thread))
		return false;
	if (wait.is_nearly_due && looked < CHOOSING_TIME / 2)
		return false;
	best->wait = wait;
	return true;
}

/* LOOKED is how long we have been searching. The longer that is, the worse a choice we accept. */
static struct choice choose_thread(const struct pause *pause, uint64_t looked)
{
	SCOPED_THREADS struct threads threads = threads_list(pause->process->directory);
	struct choice best = { .activity = ACTIVITY_UNSAFE };
	uint64_t deadline = now() + STOPPING_TIME;

	for (size_t i = 0; i < threads.count && best.activity != ACTIVITY_RESTARTABLE; i++) {
		pid_t thread = threads.all[i];
		const struct tracee *tracee = tracees_find(&pause->tracees, thread);
		enum activity activity =
			pause->tracees.is_followed && thread_stop(thread)
				? ACTIVITY_RESTARTABLE
				: sigchld_risk_activity(pause->fears_sigchld, thread, deadline);

		if (activity > ACTIVITY_REPEATABLE || (tracee && tracee->is_stopped) ||
		    (tracee && looked > CATCHING_TIME && activity == ACTIVITY_RUNNING) ||
		    thread_is_io_worker(thread) || thread_read_status(thread).state == 'D')
			continue;
		if (activity == ACTIVITY_REPEATABLE ? prefer_waiter(pause, &best, thread, looked)
						    : activity < best.activity) {
			best.thread = thread;
			best.activity = activity;
		}
	}
	if (best.activity != ACTIVITY_REPEATABLE)
		best.wait = (struct wait){ 0 };
	return best;
}

static struct error *no_thread(const struct process *process)
{
	if (!process_live_thread(process))
		return error_process_gone(process);
	if (user_wants_to_leave())
		return refusal("interrupted while waiting for a thread of pid %d", process->pid);
	return pause_obstacle(process)
		       ?: error_new("Try again when it is doing something else. " WITHOUT_FAST,
				    "every thread of pid %d is in a system call that a pause could "
				    "cut short, or in a sleep that nothing breaks",
				    process->pid);
}

/* Nothing can be told of a thread that has just ended, and another will be chosen in its place. */
static struct error *vet_thread(thread_obstacle *obstacle, pid_t thread)
{
	struct error *error = obstacle(thread);

	if (!error || !thread_read_status(thread).is_gone)
		return error;
	error_destroy(error);
	return NULL;
}

struct error *pause_one_obstacle(const struct process *process, thread_obstacle *obstacle)
{
	bool is_followed = process_thread_status(process).tracer == gettid();
	const struct pause pause = { process, .tracees.is_followed = is_followed };
	pid_t thread;

	for (uint64_t start = now(); !(thread = choose_thread(&pause, CHOOSING_TIME).thread);
	     usleep(CHOOSING_MICROSECONDS))
		if (should_give_up(start, CHOOSING_TIME) || !process_live_thread(process))
			return no_thread(process);
	return vet_thread(obstacle, thread);
}

/* Whether the thread is at a stop that the follower of our command has not collected yet. */
static bool has_unreported_stop(pid_t thread)
{
	siginfo_t info = { 0 };

	return !waitid(P_PID, thread, &info, WSTOPPED | WNOHANG | WNOWAIT | __WALL) && info.si_pid;
}

/* Sets THREAD if one of those that have stopped will do. */
static struct error *take_stopped(struct pause *pause, pid_t *thread)
{
	for (size_t i = 0; i < pause->tracees.count && !*thread; i++) {
		struct tracee *tracee = &pause->tracees.all[i];
		struct thread_state state;

		if (!tracee_has_stopped(tracee))
			continue;

		enum stop stop = thread_stop(tracee->thread);

		if (pause->tracees.is_followed &&
		    (stop == STOP_ENDING ||
		     (stop == STOP_EVENT && has_unreported_stop(tracee->thread))))
			return error_process_gone(pause->process);
		if (!thread_settle(tracee->thread))
			continue;
		thread_hide_stop(tracee->thread);
		if (thread_state_read(tracee->thread, &state) && state.is_64_bit)
			*thread = tracee->thread;
	}
	return NULL;
}

static struct error *hold_chosen(struct pause *pause, const struct choice *choice)
{
	struct error *error = tracees_add(&pause->tracees, choice->thread,
					  choice->wait.thread ? &choice->wait : NULL);
	struct tracee *tracee = tracees_find(&pause->tracees, choice->thread);

	if (tracee && tracee->is_interrupted) {
		pause->wait = choice->wait;
		thread_await_stop(tracee->thread);
	}
	return error;
}

struct error *pause_one(struct pause *pause, thread_obstacle *obstacle, pid_t *thread)
{
	struct error *error = NULL;
	pid_t vetted = 0;

	*thread = 0;
	pause->fears_sigchld = !pause->tracees.is_followed && sigchld_is_a_risk(pause->process);
	for (uint64_t start = now(); !error && !*thread;) {
		if (should_give_up(start, CHOOSING_TIME) || !process_live_thread(pause->process))
			return no_thread(pause->process);

		struct choice choice = choose_thread(pause, now() - start);

		if (choice.thread && choice.thread != vetted)
			error = vet_thread(obstacle, vetted = choice.thread);
		if (choice.thread && !error)
			error = hold_chosen(pause, &choice);
		error = error ?: take_stopped(pause, thread);
		if (!error && !*thread) {
			usleep(CHOOSING_MICROSECONDS);
			error = take_stopped(pause, thread);
		}
	}
	return error ?: obstacle(*thread);
}

const struct wait *pause_interrupted_wait(const struct pause *pause)
{
	return &pause->wait;
}

/* Deals with the threads that have stopped since. One that has just forked goes on at once. */
static void collect_stops(struct pause *pause, uint64_t deadline)
{
	for (size_t i = pause->tracees.count; i--;) {
		struct tracee *tracee = &pause->tracees.all[i];

		if (!tracee->is_stopped && tracee_has_stopped(tracee) && pause->fears_sigchld &&
		    thread_has_children(tracee->thread) &&
		    !CONTAINS(pause->parents.all, pause->parents.count, tracee->thread) &&
		    now() < deadline) {
			tracees_release(&pause->tracees, tracee);
			pause->is_unsettled = true;
		}
	}
}

/* Stops the threads that run or have the WANTED activity, and notes whether any has yet to stop. */
static struct error *hold_more(struct pause *pause, enum activity wanted, uint64_t deadline)
{
	SCOPED_THREADS struct threads threads = threads_list(pause->process->directory);
	struct error *error = NULL;

	for (size_t i = 0; i < threads.count && !error; i++) {
		pid_t thread = threads.all[i];
		const struct tracee *tracee = tracees_find(&pause->tracees, thread);

		if (tracee && tracee->is_stopped)
			continue;

		enum activity activity =
			tracee ? thread_syscall_state(thread).activity
			       : sigchld_risk_activity(pause->fears_sigchld, thread, deadline);

		if ((activity != wanted && activity != ACTIVITY_RUNNING) ||
		    (activity == ACTIVITY_RUNNING && thread_is_io_worker(thread)))
			continue;
		if (!tracee && pause->fears_sigchld && thread_has_children(thread))
			*APPEND(pause->parents.all, pause->parents.count) = thread;
		error = tracees_add(&pause->tracees, thread, NULL);
		pause->is_unsettled = true;
	}
	return error;
}

/* A thread that is slow to stop is in the kernel or waits for a CPU, so it runs no code either. */
static struct error *stop_threads(struct pause *pause, enum activity wanted)
{
	uint64_t deadline = now() + STOPPING_TIME;

	for (;;) {
		pause->is_unsettled = false;

		struct error *error = hold_more(pause, wanted, deadline);

		if (!error && pause->is_unsettled)
			usleep(POLLING_MICROSECONDS);
		collect_stops(pause, deadline);
		if (error || !pause->is_unsettled || now() > deadline)
			return error;
	}
}

/* Sleeping threads come last, as select and ppoll do not count the time for which they are
 * stopped. */
struct error *pause_all(struct pause *pause)
{
	pause->fears_sigchld = !pause->tracees.is_followed && sigchld_is_a_risk(pause->process);
	return stop_threads(pause, ACTIVITY_RUNNING) ?: stop_threads(pause, ACTIVITY_RESTARTABLE);
}

static struct error *work_and_release(struct pause *pause)
{
	stop_timers_prepare(&pause->tracees.timer_links);

	struct error *error = pause->work(pause, pause->context);

	tracees_release_all(&pause->tracees);
	return error;
}

static void *work_at_high_priority(void *pause)
{
	setpriority(PRIO_PROCESS, gettid(), PRIO_MIN); /* the target is waiting */
	return work_and_release(pause);
}

/* An exec waits for the tracer to see the other threads end, and meanwhile blocks it. */
static void reap_ended_threads(const struct process *process)
{
	SCOPED_THREADS struct threads threads = threads_list(process->directory);

	for (size_t i = 0; i < threads.count; i++)
		if (threads.all[i] != process->pid && thread_read_status(threads.all[i]).is_gone)
			waitpid(threads.all[i], NULL, WNOHANG | __WALL);
}

static struct error *work_in_thread(void *context)
{
	struct pause *pause = context;
	pthread_t thread;
	void *error = thread_start(&thread, "allocbpf-pause", work_at_high_priority, pause);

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
	bool is_followed = process_thread_status(process).tracer == gettid();
	struct pause pause = {
		.process = process,
		.tracees = { .process = process, .is_followed = is_followed },
		.work = work,
		.context = context,
	};
	struct error *error =
		is_followed ? work_and_release(&pause) : supervisor_run(work_in_thread, &pause);

	free(pause.parents.all);
	return error;
}
