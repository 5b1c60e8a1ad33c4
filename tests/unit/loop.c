/* The control loop: the order of its handlers, its timers and its signals. */
#include "unit.h"

#include "user/control/loop.h"

#include <poll.h>

/* Each handler adds its letter to the text that is the loop's context. */
static void record(struct loop *loop, char letter)
{
	char *text = loop->context;

	text[strlen(text)] = letter;
}

static void first(struct loop *loop)
{
	record(loop, 'a');
}

static void second(struct loop *loop)
{
	record(loop, 'b');
}

static void on_signal(struct loop *loop, int number, bool from_terminal)
{
	record(loop, number == SIGUSR2 && !from_terminal ? 's' : '?');
}

static void timers_run_in_their_order_and_none_after_a_stop(void **unused)
{
	char text[8] = "";
	struct loop loop = { text, .signals = -1 };

	loop_schedule(&loop, first, NEVER);
	loop_schedule(&loop, loop_stop, 1);
	loop_schedule(&loop, second, 0);
	loop_schedule(&loop, first, 2);
	loop_run(&loop);
	assert_string_equal(text, "a");
}

static void missed_runs_become_one_and_keep_their_phase(void **unused)
{
	const uint64_t interval = SECOND;
	char text[8] = "";
	struct loop loop = { text, .signals = -1 };

	loop_repeat(&loop, first, interval);
	loop_repeat(&loop, second, interval);
	loop_schedule(&loop, loop_stop, 0);

	uint64_t missed = loop.timers[0].due = loop.timers[1].due = now() - 5 * interval;

	/* The same interval leaves a timer as it is, and none cancels it. */
	loop_repeat(&loop, first, interval);
	loop_repeat(&loop, second, 0);
	loop_run(&loop);
	assert_string_equal(text, "a");
	assert_true(loop.timers[0].due > missed + 5 * interval);
	assert_int_equal((loop.timers[0].due - missed) % interval, 0);
}

static void a_timer_is_never_early(void **unused)
{
	struct loop loop = { .signals = -1 };
	uint64_t due = now() + 5 * MILLISECOND / 2;

	loop_schedule(&loop, loop_stop, due);
	loop_run(&loop);
	assert_true(now() >= due);
	assert_int_equal(milliseconds_until(due), 0);
	assert_int_equal(milliseconds_until(NEVER), INT32_MAX);
	assert_true(time_after(due, 0) == NEVER && time_after(due, NEVER - 1) == NEVER);
}

static void a_signal_comes_before_a_reader_that_has_gone(void **unused)
{
	char text[8] = "";
	struct loop loop = { text, .on_signal = on_signal };
	int ends[2];

	assert_null(loop_catch_signals((const int[]){ SIGUSR2, 0 }, NULL, &loop.signals));
	assert_int_equal(pipe(ends), 0);
	close(ends[0]);
	raise(SIGUSR2);
	loop_watch(&loop, first, ends[1], POLLOUT);
	loop_watch(&loop, loop_stop, ends[1], 0);
	loop_watch(&loop, second, ends[1], POLLOUT);
	loop_run(&loop);
	assert_string_equal(text, "sa");
	close(ends[1]);
	close(loop.signals);
}

RUN_TESTS(TEST(timers_run_in_their_order_and_none_after_a_stop),
	  TEST(missed_runs_become_one_and_keep_their_phase), TEST(a_timer_is_never_early),
	  TEST(a_signal_comes_before_a_reader_that_has_gone))
