#include "user/cli/control.h"

#include "user/base/clock.h"
#include "user/base/messages.h"
#include "user/base/threads.h"

#include <poll.h>
#include <sys/signalfd.h>

#define NEVER UINT64_MAX
#define SHORTEST_PAUSE (10 * MILLISECOND)

struct loop {
	struct control *control;
	uint64_t next_report, next_tick, end;
	uint64_t next_look; /* for new processes that match; without a match, at sizes */
	uint64_t start;
	bool following; /* some process of the command is left */
	bool warned_of_child;
	bool stop_wanted; /* by job control */
};

int control_next_signal(const struct control *control, bool *from_terminal)
{
	struct signalfd_siginfo info;

	if (read(control->signals, &info, sizeof(info)) != sizeof(info))
		return 0;
	*from_terminal = info.ssi_code == SI_KERNEL;
	return (int)info.ssi_signo;
}

static uint64_t later(uint64_t time, uint64_t span)
{
	return span ? time + span : NEVER;
}

static void begin(struct loop *loop)
{
	const struct options *options = loop->control->options;
	SCOPED char *targets = tracer_begin(loop->control->tracer),
		    *line = concat("tracing ", targets, NULL);
	uint64_t start = now(), all_reports;

	message_say(line);
	loop->control->began = true;
	loop->next_report = later(start, options->interval);
	loop->end = later(start, options->duration);
	/* The last of COUNT reports is the final one. */
	if (!__builtin_mul_overflow(options->interval, options->report_count, &all_reports))
		loop->end = MIN(loop->end, later(start, MIN(all_reports, INT64_MAX)));
}

static struct error *attach(struct tracer *tracer, pid_t pid, enum arrival arrival)
{
	struct process process;

	if (tracer_has(tracer, pid))
		return NULL;

	struct error *error = process_open(&process, pid);

	if (error)
		return error;
	tracer_tend(tracer); /* makes room */
	error = tracer_attach(tracer, &process, arrival);
	process_close(&process);
	return error;
}

/* Once in a run: a build would say the same for ever. */
static void warn_of_child(struct loop *loop, struct error *error)
{
	if (error && !loop->warned_of_child)
		message_warn(error);
	else
		error_destroy(error);
	loop->warned_of_child |= error != NULL;
}

static bool after_loading(struct loop *loop, pid_t pid)
{
	struct control *control = loop->control;

	tracer_catch_up(control->tracer, pid, true);
	if (!control->began && !control->error)
		begin(loop);
	if (!tracer_target_uses_ptrace(control->tracer, pid))
		return true;
	warn_of_child(loop, error_new("It is still traced. Attach to its children with -p.",
				      "pid %d has LeakSanitizer, which fails under ptrace, so its "
				      "children are not followed",
				      pid));
	return false;
}

static bool attend_to(void *context, pid_t pid, enum hold hold)
{
	struct loop *loop = context;
	struct control *control = loop->control;

	if (hold == HOLD_LOADED)
		return after_loading(loop, pid);
	if (hold == HOLD_AT_FAULT)
		return !tracer_retry_stray(control->tracer, pid);
	if (hold == HOLD_ENDING)
		tracer_scan_at_exit(control->tracer, pid);
	if (hold == HOLD_NEW_CODE || hold == HOLD_ENDING) {
		tracer_catch_up(control->tracer, pid, hold == HOLD_ENDING);
	} else if (hold == HOLD_AT_BREAKPOINT) {
		tracer_await_guard(control->tracer);
	} else if (hold == HOLD_FORKED) {
		warn_of_child(loop, attach(control->tracer, pid, ARRIVAL_FORK));
	} else {
		control->error = attach(control->tracer, pid, ARRIVAL_EXEC);
		if (control->error)
			command_signal(control->command, SIGKILL); /* none of it has run */
	}
	return true;
}

/* Early on, the timeline's points are far closer together than ticks are. */
static void look(struct loop *loop)
{
	uint64_t pause = SHORTEST_PAUSE;

	if (match_is_given(&loop->control->options->match)) {
		tracer_discover(loop->control->tracer, false);
	} else {
		tracer_measure(loop->control->tracer);
		pause = MAX(pause, (now() - loop->start) / TIMELINE_POINTS);
	}
	loop->next_look = now() + pause;
}

/* False once the time is up. */
static bool keep_time(struct loop *loop)
{
	uint64_t time = now(), interval = loop->control->options->interval;

	if (time >= loop->end)
		return false;
	if (time >= loop->next_tick) {
		tracer_tick(loop->control->tracer);
		tracer_discover(loop->control->tracer, true);
		message_catch_up();
		loop->next_tick = time + SECOND;
		/* A static program can run on without ever showing that its loading is over. */
		if (!loop->control->began && tracer_target_count(loop->control->tracer))
			begin(loop);
	}
	if (time >= loop->next_look)
		look(loop);
	if (time >= loop->next_report) {
		reporter_request(loop->control->reporter, REPORT_PERIODIC);
		loop->next_report += ((time - loop->next_report) / interval + 1) * interval;
	}
	return true;
}

/* False if it is one to stop at. */
static bool handle_signal(struct loop *loop)
{
	struct control *control = loop->control;
	bool from_terminal;
	int signal = control_next_signal(control, &from_terminal);

	if (signal == SIGCHLD && control->command)
		loop->following = command_follow(control->command, attend_to, loop);
	else if (signal == SIGUSR1 && control->began)
		reporter_request(control->reporter, REPORT_PERIODIC);
	/* The command gets its signals through us, so it must be the first to stop. */
	loop->stop_wanted |= signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
	if (loop->stop_wanted && !command_is_active(control->command)) {
		loop->stop_wanted = false;
		kill(getpid(), SIGSTOP);
	}
	if (signal == SIGINT && control->command) {
		control->interrupted = true;
		if (!from_terminal)
			command_signal(control->command, SIGINT);
	}
	return signal != SIGINT && signal != SIGTERM && signal != SIGHUP;
}

static void follow(struct loop *loop)
{
	const struct control *control = loop->control;
	enum { SIGNALS, TRACER, REPORTER, OUTPUT };
	struct pollfd waits[] = {
		[SIGNALS] = { control->signals, POLLIN, 0 },
		[TRACER] = { tracer_fd(control->tracer), POLLIN, 0 },
		[REPORTER] = { reporter_fd(control->reporter), POLLIN, 0 },
		/* This tells when its reader has gone. */
		[OUTPUT] = { control->options->file_count ? -1 : STDOUT_FILENO, 0, 0 },
	};

	while ((loop->following || match_is_given(&control->options->match) ||
		tracer_target_count(control->tracer)) &&
	       keep_time(loop)) {
		uint64_t due = MIN(MIN(loop->next_report, loop->next_tick),
				   MIN(loop->next_look, loop->end)),
			 time = now();

		poll(waits, ARRAY_SIZE(waits), (int)howmany(due - MIN(time, due), MILLISECOND));
		if (!handle_signal(loop) || waits[REPORTER].revents || waits[OUTPUT].revents)
			break;
		if (waits[TRACER].revents)
			tracer_tend(control->tracer);
	}
}

static void *run(void *context)
{
	struct control *control = context;
	struct loop loop = {
		.control = control,
		.next_report = NEVER,
		.next_tick = now() + SECOND,
		.end = NEVER,
		.start = now(),
		.following = control->command,
	};

	tracer_discover(control->tracer, true);

	if (control->command)
		control->error = command_start(control->command);
	else
		begin(&loop);
	if (!control->error)
		follow(&loop);
	tracer_stop(control->tracer);
	return NULL;
}

struct error *control_run(struct control *control)
{
	pthread_t thread;
	struct error *error = thread_start(&thread, "allocbpf-loop", run, control);

	if (error)
		return error;
	pthread_join(thread, NULL);
	return control->error;
}
