#include "user/remote/tracees.h"

#include "user/remote/give_up.h"
#include "user/remote/ptrace.h"
#include "user/remote/refusal.h"

#include <sys/ptrace.h>

#define RELEASING_TIME SECOND
#define POLLING_MICROSECONDS 100

struct error *traced_by_another(const struct process *process, pid_t tracer)
{
	return error_new("Detach the debugger first. " WITHOUT_FAST,
			 "pid %d is being traced by pid %d", process->pid, tracer);
}

struct tracee *tracees_find(const struct tracees *tracees, pid_t thread)
{
	for (size_t i = 0; i < tracees->count; i++)
		if (tracees->all[i].thread == thread)
			return &tracees->all[i];
	return NULL;
}

static struct error *seize(struct tracees *tracees, pid_t thread)
{
	if (tracees->is_followed || thread_seize(thread, PTRACE_O_TRACESYSGOOD)) {
		*APPEND(tracees->all, tracees->count) = (struct tracee){ .thread = thread };
		return NULL;
	}

	int number = errno;
	struct thread_status status = thread_read_status(thread);

	if (status.is_gone || number == ESRCH)
		return NULL;
	if (status.tracer)
		return traced_by_another(tracees->process, status.tracer);
	errno = number;
	return error_from_errno(
		"It takes CAP_SYS_PTRACE, and a kernel.yama.ptrace_scope below 3. " WITHOUT_FAST,
		"cannot hold pid %d with ptrace", tracees->process->pid);
}

/* A mere interrupt, as a debugger would use, could cut a call of the thread's short. */
static struct error *start_timer(struct tracees *tracees, struct tracee *tracee)
{
	if (stop_timer_start(&tracee->timer, tracee->thread, &tracees->timer_links))
		return NULL;

	int number = errno;

	if (number == ESRCH || thread_read_status(tracee->thread).is_gone)
		return NULL;
	errno = number;
	return error_from_errno("That takes perf events or BPF. Run allocbpf as root, with sudo.",
				"cannot pause the running thread %d", tracee->thread);
}

/* The thread's state is read last, just before the interrupt. In the microsecond or two between
 * the two, a sleeping thread cannot wake, return to its code, and get far into another call. */
struct error *tracees_add(struct tracees *tracees, pid_t thread, const struct wait *wait)
{
	struct error *error = tracees_find(tracees, thread) ? NULL : seize(tracees, thread);
	struct tracee *tracee = tracees_find(tracees, thread);

	if (!tracee || tracee->is_interrupted || tracee_has_stopped(tracee))
		return error;
	stop_timer_renew(&tracee->timer, tracee->thread);

	enum activity activity = thread_syscall_state(thread).activity;

	if (wait ? wait_goes_on(wait, tracees->process) : activity == ACTIVITY_RESTARTABLE)
		tracee->is_interrupted = thread_interrupt(thread);
	else if (!tracee->timer.is_set && (activity == ACTIVITY_RUNNING || !wait))
		return start_timer(tracees, tracee);
	return NULL;
}

/* The timer's signal must not outlast the hold, or a SIGSTOP would stop the whole process. */
static void end_timer(struct tracee *tracee)
{
	if (!tracee->timer.is_set)
		return;
	if (stop_timer_end(&tracee->timer))
		thread_await_stop(tracee->thread);
	thread_take_pending_stop(tracee->thread);
	if (thread_stop(tracee->thread) == STOP_TIMER)
		thread_settle(tracee->thread);
}

bool tracee_has_stopped(struct tracee *tracee)
{
	if (tracee->is_stopped || !thread_stop(tracee->thread))
		return tracee->is_stopped;
	thread_hide_stop(tracee->thread);
	end_timer(tracee);
	return tracee->is_stopped = true;
}

void tracees_release(struct tracees *tracees, struct tracee *tracee)
{
	if (!tracees->is_followed)
		thread_detach(tracee->thread);
	*tracee = tracees->all[--tracees->count];
}

/* Returns whether any is still to stop. */
static bool release_stopped(struct tracees *tracees)
{
	bool is_any_awaited = false;

	for (size_t i = tracees->count; i--;) {
		struct tracee *tracee = &tracees->all[i];

		if (tracee_has_stopped(tracee))
			tracees_release(tracees, tracee);
		else if (tracee->is_interrupted && !thread_read_status(tracee->thread).is_gone)
			is_any_awaited = true;
	}
	return is_any_awaited;
}

void tracees_release_all(struct tracees *tracees)
{
	uint64_t start = now();

	release_stopped(tracees);
	for (size_t i = 0; i < tracees->count; i++)
		end_timer(&tracees->all[i]);
	while (release_stopped(tracees) && !should_give_up(start, RELEASING_TIME))
		usleep(POLLING_MICROSECONDS);
	links_close(&tracees->timer_links);
	free(tracees->all);
	tracees->all = NULL;
	tracees->count = 0;
}
