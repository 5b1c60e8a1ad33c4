#include "user/gate/hold.h"

#include "user/gate/patience.h"
#include "user/gate/refusal.h"
#include "user/gate/thread.h"

#include <sys/ptrace.h>

#define RELEASING_TIME SECOND
#define POLLING_MICROSECONDS 100

struct error *traced_by_another(const struct process *process, pid_t tracer)
{
	return error_new("Detach the debugger first. " WITHOUT_FAST,
			 "pid %d is being traced by pid %d", process->pid, tracer);
}

struct hold *holds_find(const struct holds *holds, pid_t thread)
{
	for (size_t i = 0; i < holds->count; i++)
		if (holds->all[i].thread == thread)
			return &holds->all[i];
	return NULL;
}

/* To seize a thread does not disturb it. */
static struct error *seize(struct holds *holds, pid_t thread)
{
	if (holds->is_followed || !ptrace(PTRACE_SEIZE, thread, 0, PTRACE_O_TRACESYSGOOD)) {
		*APPEND(holds->all, holds->count) = (struct hold){ .thread = thread };
		return NULL;
	}

	int number = errno;
	struct thread_status status = thread_read_status(thread);

	if (status.is_gone || number == ESRCH)
		return NULL;
	if (status.tracer)
		return traced_by_another(holds->process, status.tracer);
	errno = number;
	return error_from_errno(
		"It takes CAP_SYS_PTRACE, and a kernel.yama.ptrace_scope below 3. " WITHOUT_FAST,
		"cannot hold pid %d with ptrace", holds->process->pid);
}

static void interrupt(struct hold *hold)
{
	hold->is_interrupted = !ptrace(PTRACE_INTERRUPT, hold->thread, 0, 0);
}

/* A mere interrupt, as a debugger would use, could cut a call of the thread's short. */
static struct error *start_timer(struct holds *holds, struct hold *hold)
{
	if (stop_timer_start(&hold->timer, hold->thread, &holds->timer_links))
		return NULL;

	int number = errno;

	if (number == ESRCH || thread_read_status(hold->thread).is_gone)
		return NULL;
	errno = number;
	return error_from_errno("That takes perf events or BPF. Run allocbpf as root, with sudo.",
				"cannot pause the running thread %d", hold->thread);
}

/* The look comes last before the interrupt. In the microsecond or two between them, a sleeping
 * thread cannot wake, return to its code, and get far into another call. */
struct error *holds_add(struct holds *holds, pid_t thread, const struct wait *wait)
{
	struct error *error = holds_find(holds, thread) ? NULL : seize(holds, thread);
	struct hold *hold = holds_find(holds, thread);

	if (!hold || hold->is_interrupted || hold_has_stopped(hold))
		return error;
	stop_timer_renew(&hold->timer, hold->thread);

	enum activity activity = thread_whereabouts(thread).activity;

	if (wait ? wait_goes_on(wait, holds->process) : activity == ACTIVITY_RESTING)
		interrupt(hold);
	else if (!hold->timer.is_set && (activity == ACTIVITY_RUNNING || !wait))
		return start_timer(holds, hold);
	return NULL;
}

/* The timer's signal must not outlast the hold, or a SIGSTOP would stop the whole process. */
static void end_timer(struct hold *hold)
{
	if (!hold->timer.is_set)
		return;
	if (stop_timer_end(&hold->timer))
		thread_await_stop(hold->thread);
	thread_take_pending_stop(hold->thread);
	if (thread_stop(hold->thread) == STOP_TIMER)
		thread_settle(hold->thread);
}

bool hold_has_stopped(struct hold *hold)
{
	if (hold->is_stopped || !thread_stop(hold->thread))
		return hold->is_stopped;
	thread_hide_stop(hold->thread);
	end_timer(hold);
	return hold->is_stopped = true;
}

void holds_release(struct holds *holds, struct hold *hold)
{
	if (!holds->is_followed)
		thread_detach(hold->thread);
	*hold = holds->all[--holds->count];
}

/* Returns whether any is still to stop. */
static bool release_stopped(struct holds *holds)
{
	bool is_any_awaited = false;

	for (size_t i = holds->count; i--;) {
		struct hold *hold = &holds->all[i];

		if (hold_has_stopped(hold))
			holds_release(holds, hold);
		else if (hold->is_interrupted && !thread_read_status(hold->thread).is_gone)
			is_any_awaited = true;
	}
	return is_any_awaited;
}

void holds_release_all(struct holds *holds)
{
	uint64_t start = now();

	release_stopped(holds);
	for (size_t i = 0; i < holds->count; i++)
		end_timer(&holds->all[i]);
	while (release_stopped(holds) && !patience_is_over(start, RELEASING_TIME))
		usleep(POLLING_MICROSECONDS);
	links_close(&holds->timer_links);
	free(holds->all);
	holds->all = NULL;
	holds->count = 0;
}
