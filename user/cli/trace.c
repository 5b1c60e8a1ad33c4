#include "user/cli/trace.h"

#include "user/base/clock.h"
#include "user/capture/kernel.h"
#include "user/cli/messages.h"
#include "user/cli/reporter.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#define NEVER UINT64_MAX

struct run {
	const struct options *options;
	struct tracer *tracer;
	struct reporter *reporter;
	int signals;
	uint64_t next_report, next_tick, end;
};

/* Before any thread starts, so that they all inherit the mask. */
static int catch_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* 0 if there is none. */
static int next_signal(const struct run *run)
{
	struct signalfd_siginfo info;

	return read(run->signals, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}

static void set_own_limits(void)
{
	struct rlimit files;

	/* Every module stays open. */
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	/* Left to adapt, malloc would keep the large arrays of past reports. */
	mallopt(M_MMAP_THRESHOLD, 128 * KIB);
}

static uint64_t later(uint64_t time, uint64_t span)
{
	return span ? time + span : NEVER;
}

static void set_times(struct run *run)
{
	const struct options *options = run->options;
	uint64_t start = now(), all_reports;

	run->next_tick = start + SECOND;
	run->next_report = later(start, options->interval);
	run->end = later(start, options->duration);
	/* The last of COUNT reports is the final one. */
	if (!__builtin_mul_overflow(options->interval, options->report_count, &all_reports))
		run->end = MIN(run->end, later(start, MIN(all_reports, INT64_MAX)));
}

/* False once the time is up. */
static bool keep_time(struct run *run)
{
	uint64_t time = now(), interval = run->options->interval;

	if (time >= run->end)
		return false;
	if (time >= run->next_tick) {
		tracer_tick(run->tracer);
		run->next_tick = time + SECOND;
	}
	if (time >= run->next_report) {
		reporter_request(run->reporter, false);
		run->next_report += ((time - run->next_report) / interval + 1) * interval;
	}
	return true;
}

static void follow(struct run *run)
{
	enum { SIGNALS, TRACER, REPORTER, OUTPUT };
	struct pollfd waits[] = {
		[SIGNALS] = { run->signals, POLLIN, 0 },
		[TRACER] = { tracer_fd(run->tracer), POLLIN, 0 },
		[REPORTER] = { reporter_fd(run->reporter), POLLIN, 0 },
		[OUTPUT] = { STDOUT_FILENO, 0, 0 }, /* tells when its reader has gone */
	};

	set_times(run);
	while (tracer_target_count(run->tracer) && keep_time(run)) {
		uint64_t due = MIN(MIN(run->next_report, run->next_tick), run->end), time = now();

		poll(waits, ARRAY_SIZE(waits), (int)howmany(due - MIN(time, due), MILLISECOND));
		if (waits[TRACER].revents)
			tracer_tend(run->tracer);

		int signal = next_signal(run);

		if (signal == SIGUSR1)
			reporter_request(run->reporter, false);
		else if (signal || waits[REPORTER].revents || waits[OUTPUT].revents)
			break;
	}
}

/* The final report may be stuck behind its reader. The probes are off by now, so a second
 * interrupt can simply end us. */
static void await_final_report(const struct run *run)
{
	struct pollfd waits[] = { { reporter_fd(run->reporter), POLLIN, 0 },
				  { run->signals, POLLIN, 0 } };

	/* One Ctrl-C can arrive twice, from the terminal and from sudo or timeout. */
	if (poll(waits, 1, (int)(SECOND / MILLISECOND)) > 0)
		return;
	while (next_signal(run))
		;
	while (poll(waits, ARRAY_SIZE(waits), -1) < 0 || !waits[0].revents) {
		int signal = next_signal(run);

		if (signal && signal != SIGUSR1)
			_exit(128 + signal);
	}
}

static struct error *report_until_the_end(struct run *run)
{
	struct error *error = reporter_start(run->tracer, run->options, &run->reporter);

	if (error)
		return error;

	SCOPED char *targets = tracer_begin(run->tracer);

	fprintf(stderr, "allocbpf: tracing %s\n", targets);
	follow(run);
	tracer_stop(run->tracer);
	reporter_request(run->reporter, true);
	tracer_detach(run->tracer);
	await_final_report(run);
	return reporter_finish(run->reporter);
}

static struct error *create_tracer(struct run *run)
{
	const struct options *options = run->options;
	struct tracer_options tracing = {
		.capture = {
			.min_size = options->min_size,
			.max_size = options->max_size,
			.heap = options->views[VIEW_HEAP],
			.pages = options->views[VIEW_PAGES],
			.frame_pointers = options->frame_pointers,
			.verbose = options->verbose,
		},
		.max_memory = options->max_memory,
		.min_age = options->min_age,
		.warn = message_warn,
	};

	return tracer_create(&tracing, &run->tracer);
}

/* Every pid is checked before anything is loaded. */
static struct error *attach_to_pids(struct run *run)
{
	const struct options *options = run->options;
	SCOPED struct process *processes = NEW_ARRAY(struct process, options->pid_count);
	struct error *error = NULL;
	size_t opened = 0;

	while (opened < options->pid_count &&
	       !(error = process_open(&processes[opened], options->pids[opened])))
		opened++;
	error = error ?: create_tracer(run);
	for (size_t i = 0; i < opened; i++) {
		error = error ?: tracer_attach(run->tracer, &processes[i]);
		process_close(&processes[i]);
	}
	return error;
}

int trace_run(const struct options *options)
{
	SCOPED_FD int signals = catch_signals();
	struct run run = { .options = options, .signals = signals };

	set_own_limits();

	struct error *error =
		kernel_check_privileges() ?: attach_to_pids(&run) ?: report_until_the_end(&run);

	tracer_destroy(run.tracer);
	return message_fail(error);
}
