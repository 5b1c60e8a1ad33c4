#include "user/remote/stop_timer.h"

#include "user/capture/pause_programs.h"
#include "user/process/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#define TICK_NANOSECONDS 50000

static int choose_signal(pid_t thread)
{
	struct thread_status status = thread_read_status(thread);
	uint64_t in_use = status.blocked_signals | status.caught_signals;

	if (!(in_use & SIGNAL_BIT(SIGURG)))
		return SIGURG;
	return in_use & SIGNAL_BIT(SIGWINCH) ? SIGSTOP : SIGWINCH;
}

static int open_event(pid_t thread)
{
	struct perf_event_attr event = {
		.size = sizeof(event),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = TICK_NANOSECONDS,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
	};

	return (int)syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static int start_event(pid_t thread, int signal)
{
	const int only_once = 1;
	SCOPED_FD int event = open_event(thread);

	if (event < 0 || fcntl(event, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, thread }) ||
	    fcntl(event, F_SETSIG, signal) || fcntl(event, F_SETFL, O_ASYNC) ||
	    ioctl(event, PERF_EVENT_IOC_REFRESH, only_once))
		return -1;
	return take_fd(&event);
}

void stop_timers_prepare(struct links *links)
{
	SCOPED_FD int event = open_event(gettid());

	if (event < 0)
		stop_signals_attach(links);
}

bool stop_timer_start(struct stop_timer *timer, pid_t thread, struct links *links)
{
	int signal = choose_signal(thread);

	*timer = (struct stop_timer){ .signal = signal, .event = start_event(thread, signal) };
	if (timer->event < 0 && errno != ESRCH && stop_signals_attach(links))
		timer->ticket = stop_signal_order(thread, signal);
	return timer->is_set = timer->event >= 0 || timer->ticket;
}

void stop_timer_renew(struct stop_timer *timer, pid_t thread)
{
	if (!timer->ticket ||
	    !(thread_read_status(thread).blocked_signals & SIGNAL_BIT(timer->signal)) ||
	    !stop_signal_cancel(timer->ticket))
		return;
	timer->signal = choose_signal(thread);
	timer->ticket = stop_signal_order(thread, timer->signal);
	timer->is_set = timer->ticket;
}

bool stop_timer_end(struct stop_timer *timer)
{
	bool is_too_late = timer->ticket && !stop_signal_cancel(timer->ticket);

	if (timer->is_set)
		close_scoped(&timer->event);
	*timer = (struct stop_timer){ 0 };
	return is_too_late;
}

/* A perf event that has used up its ticks hangs up, and no program asks for that by these signals.
 * One from BPF looks like one from a socket or a terminal, which is no loss if nothing handles it.
 */
bool stop_timer_has_sent(pid_t thread, const siginfo_t *signal)
{
	if (signal->si_signo != SIGURG && signal->si_signo != SIGWINCH &&
	    signal->si_signo != SIGSTOP)
		return false;
	return signal->si_code == POLL_HUP ||
	       (signal->si_code == SI_KERNEL &&
		!(thread_read_status(thread).caught_signals & SIGNAL_BIT(signal->si_signo)));
}
