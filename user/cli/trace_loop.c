#include "user/cli/trace_loop.h"

#include "user/base/messages.h"

#include <poll.h>

#define SHORTEST_PAUSE (10 * MILLISECOND)

static void report(struct loop *loop)
{
	reporter_request(&((struct trace_loop *)loop->context)->reporter, REPORT_PERIODIC);
}

static void begin(struct trace_loop *trace)
{
	const struct options *options = trace->options;
	SCOPED char *targets = tracer_begin(trace->loop.tracer);
	uint64_t start = now(), end = time_after(start, options->duration), all_reports;

	message_say("tracing %s", targets);
	trace->began = true;
	/* The last of COUNT reports is the final one, so the end is set first. */
	if (!__builtin_mul_overflow(options->interval, options->report_count, &all_reports))
		end = MIN(end, time_after(start, all_reports));
	loop_schedule(&trace->loop, loop_stop, end);
	loop_repeat(&trace->loop, report, options->interval);
}

static struct error *attach(struct tracer *tracer, pid_t pid, enum arrival arrival)
{
	struct process process;

	if (tracer_has(tracer, pid))
		return NULL;

	struct error *error = process_open(&process, pid);

	if (error)
		return error;
	tracer_handle_events(tracer); /* makes room */
	error = tracer_attach(tracer, &process, arrival);
	process_close(&process);
	return error;
}

/* Once in a run: a build would say the same for ever. */
static void warn_of_child(struct trace_loop *trace, struct error *error)
{
	if (error && !trace->warned_of_child)
		message_warn(error);
	else
		error_destroy(error);
	trace->warned_of_child |= error != NULL;
}

static bool after_loading(struct trace_loop *trace, pid_t pid)
{
	bool uses_ptrace = tracer_catch_up(trace->loop.tracer, pid, true);

	if (!trace->began && !trace->error)
		begin(trace);
	if (!uses_ptrace)
		return true;
	warn_of_child(trace, error_new("It is still traced. Attach to its children with -p.",
				       "pid %d has LeakSanitizer, which fails under ptrace, so its "
				       "children are not followed",
				       pid));
	return false;
}

static bool on_hold(void *context, pid_t pid, enum hold hold)
{
	struct trace_loop *trace = context;
	struct tracer *tracer = trace->loop.tracer;

	if (hold == HOLD_LOADED)
		return after_loading(trace, pid);
	if (hold == HOLD_AT_FAULT)
		return !tracer_retry_copied_jump(tracer, pid);
	if (hold == HOLD_ENDING)
		ingest_scan_at_exit(tracer_ingest(tracer), pid);
	if (hold == HOLD_NEW_CODE || hold == HOLD_ENDING) {
		tracer_catch_up(tracer, pid, hold == HOLD_ENDING);
	} else if (hold == HOLD_AT_BREAKPOINT) {
		tracer_await_guard(tracer);
	} else if (hold == HOLD_FORKED) {
		warn_of_child(trace, attach(tracer, pid, ARRIVAL_FORK));
	} else {
		trace->error = attach(tracer, pid, ARRIVAL_EXEC);
		if (trace->error)
			command_signal(trace->command, SIGKILL); /* none of it has run */
	}
	return true;
}

/* Looks for new processes that match, or without a match at the targets' sizes. Early on, the
 * timeline's points are far closer together than ticks are. */
static void look(struct loop *loop)
{
	const struct trace_loop *trace = loop->context;
	uint64_t pause = SHORTEST_PAUSE;

	if (match_is_given(&trace->options->match)) {
		tracer_discover(loop->tracer, false);
	} else {
		tracer_tick(loop->tracer, TICK_SIZES);
		pause = MAX(pause, (now() - trace->start) / TIMELINE_POINTS);
	}
	loop_schedule(loop, look, now() + pause);
}

static void tick(struct loop *loop)
{
	struct trace_loop *trace = loop->context;

	loop_schedule(loop, tick, now() + SECOND);
	tracer_tick(loop->tracer, TICK_FULL);
	tracer_discover(loop->tracer, true);
	message_catch_up();
	/* A static program can run on without ever showing that its loading is over. */
	if (!trace->began && tracer_target_count(loop->tracer))
		begin(trace);
}

static void on_signal(struct loop *loop, int number, bool from_terminal)
{
	struct trace_loop *trace = loop->context;

	if (number == SIGCHLD && trace->command)
		trace->following = command_follow(trace->command, on_hold, trace);
	else if (number == SIGUSR1 && trace->began)
		report(loop);
	trace->stop_wanted |= number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
	if (number == SIGINT && trace->command) {
		trace->interrupted = true;
		if (!from_terminal)
			command_signal(trace->command, SIGINT);
	}
	if (number == SIGINT || number == SIGTERM || number == SIGHUP)
		loop_stop(loop);
}

static void before_round(struct loop *loop)
{
	struct trace_loop *trace = loop->context;

	/* The command gets its signals through us, so it must be the first to stop. */
	if (trace->stop_wanted && !command_is_active(trace->command)) {
		trace->stop_wanted = false;
		kill(getpid(), SIGSTOP);
	}
	if (!trace->following && !match_is_given(&trace->options->match) &&
	    !tracer_target_count(loop->tracer))
		loop_stop(loop);
}

static void *run(void *context)
{
	struct trace_loop *trace = context;
	struct loop *loop = &trace->loop;

	trace->start = now();
	trace->following = trace->command;
	loop->context = trace;
	loop->on_signal = on_signal;
	loop->before_round = before_round;
	loop_schedule(loop, loop_stop, NEVER);
	loop_schedule(loop, tick, trace->start + SECOND);
	loop_schedule(loop, look, trace->start);
	loop_watch(loop, loop_stop, trace->reporter.ended, POLLIN);
	/* With no events asked for, this tells only that the reader has gone. */
	if (!trace->options->file_count)
		loop_watch(loop, loop_stop, STDOUT_FILENO, 0);
	tracer_discover(loop->tracer, true);
	if (trace->command)
		trace->error = command_start(trace->command);
	else
		begin(trace);
	if (!trace->error)
		loop_run(loop);
	tracer_stop(loop->tracer);
	return NULL;
}

struct error *trace_loop_run(struct trace_loop *trace)
{
	pthread_t thread;
	struct error *error = thread_start(&thread, "allocbpf-loop", run, trace);

	if (error)
		return error;
	pthread_join(thread, NULL);
	return trace->error;
}
