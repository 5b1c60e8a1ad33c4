#include "user/control/loop.h"

#include "user/control/targets.h"

#include <assert.h>
#include <poll.h>
#include <sys/signalfd.h>

struct error *loop_catch_signals(const int *numbers, sigset_t *mask_before, int *signals)
{
	sigset_t set;

	sigemptyset(&set);
	for (; *numbers; numbers++)
		sigaddset(&set, *numbers);
	sigprocmask(SIG_BLOCK, &set, mask_before);
	*signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (*signals >= 0)
		return NULL;
	return error_from_errno(FILE_LIMIT_REMEDY, "cannot wait for events");
}

static struct loop_timer *timer_of(struct loop *loop, loop_handler *handler)
{
	for (size_t i = 0; i < loop->timer_count; i++)
		if (loop->timers[i].run == handler)
			return &loop->timers[i];
	assert(loop->timer_count < MAX_LOOP_TIMERS);
	loop->timers[loop->timer_count] = (struct loop_timer){ handler, NEVER, 0 };
	return &loop->timers[loop->timer_count++];
}

void loop_schedule(struct loop *loop, loop_handler *handler, uint64_t due)
{
	*timer_of(loop, handler) = (struct loop_timer){ handler, due, 0 };
}

void loop_repeat(struct loop *loop, loop_handler *handler, uint64_t interval)
{
	struct loop_timer *timer = timer_of(loop, handler);

	if (!interval || interval != timer->interval)
		*timer = (struct loop_timer){ handler, time_after(now(), interval), interval };
}

void loop_watch(struct loop *loop, loop_handler *handler, int fd, short events)
{
	assert(loop->watch_count < MAX_LOOP_WATCHES);
	loop->watches[loop->watch_count++] = (struct loop_watch){ handler, fd, events };
}

void loop_stop(struct loop *loop)
{
	loop->is_stopped = true;
}

/* The clock is read once, so of two timers for the same moment the first always runs first. */
static void run_timers(struct loop *loop)
{
	uint64_t time = now();

	for (size_t i = 0; i < loop->timer_count && !loop->is_stopped; i++) {
		struct loop_timer *timer = &loop->timers[i];

		if (time < timer->due)
			continue;
		if (timer->interval)
			timer->due += roundup(time - timer->due + 1, timer->interval);
		else
			timer->due = NEVER;
		timer->run(loop);
	}
}

static void wait_and_dispatch(struct loop *loop)
{
	enum { SIGNALS, TRACER, FIRST_WATCH };
	struct pollfd waits[FIRST_WATCH + MAX_LOOP_WATCHES] = {
		[SIGNALS] = { loop->signals, POLLIN, 0 },
		[TRACER] = { loop->tracer ? loop->tracer->epoll : -1, POLLIN, 0 },
	};
	struct pollfd *watched = waits + FIRST_WATCH;
	struct signalfd_siginfo info;
	uint64_t due = NEVER;

	for (size_t i = 0; i < loop->watch_count; i++)
		watched[i] = (struct pollfd){ loop->watches[i].fd, loop->watches[i].events, 0 };
	for (size_t i = 0; i < loop->timer_count; i++)
		due = MIN(due, loop->timers[i].due);
	poll(waits, FIRST_WATCH + loop->watch_count, milliseconds_until(due));
	if (read(loop->signals, &info, sizeof(info)) == sizeof(info) && loop->on_signal)
		loop->on_signal(loop, (int)info.ssi_signo, info.ssi_code == SI_KERNEL);
	for (size_t i = 0; i < loop->watch_count && !loop->is_stopped; i++)
		if (watched[i].revents)
			loop->watches[i].run(loop);
	if (waits[TRACER].revents && !loop->is_stopped && tracer_handle_events(loop->tracer) &&
	    loop->on_new_targets)
		loop->on_new_targets(loop);
}

void loop_run(struct loop *loop)
{
	while (!loop->is_stopped) {
		if (loop->before_round)
			loop->before_round(loop);
		run_timers(loop);
		if (!loop->is_stopped)
			wait_and_dispatch(loop);
	}
}
