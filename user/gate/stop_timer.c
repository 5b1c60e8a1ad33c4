#include "user/gate/stop_timer.h"

#include "user/gate/thread.h"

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

int stop_timer_start(pid_t thread)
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
	const int only_once = 1;
	SCOPED_FD int timer =
		(int)syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (timer < 0 || fcntl(timer, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, thread }) ||
	    fcntl(timer, F_SETSIG, choose_signal(thread)) || fcntl(timer, F_SETFL, O_ASYNC) ||
	    ioctl(timer, PERF_EVENT_IOC_REFRESH, only_once))
		return -1;
	return take_fd(&timer);
}

/* A perf event that has used up its ticks hangs up. No program asks for that by these signals. */
bool stop_timer_has_sent(const siginfo_t *signal)
{
	return signal->si_code == POLL_HUP &&
	       (signal->si_signo == SIGURG || signal->si_signo == SIGWINCH ||
		signal->si_signo == SIGSTOP);
}
