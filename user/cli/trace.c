#include "user/base/messages.h"
#include "user/capture/kernel.h"
#include "user/cli/commands.h"
#include "user/cli/event_log.h"
#include "user/cli/outputs.h"
#include "user/cli/setup.h"
#include "user/cli/trace_loop.h"

#include <poll.h>

/* One Ctrl-C can arrive twice, from the terminal and from sudo or timeout. */
#define REPEATED_SIGNAL_TIME SECOND
#define COMMAND_TIMEOUT_MILLISECONDS 2000

struct run {
	struct trace_loop trace;
	struct tracer_options tracing;
	struct event_log *log;
};

static struct error *catch_signals(bool with_command, sigset_t *mask_before, int *signals)
{
	int numbers[9] = { SIGINT, SIGTERM, SIGUSR1, SIGCHLD }, *more = numbers + 4;
	struct sigaction hangup;

	/* A blocked signal arrives even if it is ignored, as this one is under nohup. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		*more++ = SIGHUP;
	if (with_command) {
		*more++ = SIGTSTP;
		*more++ = SIGTTIN;
		*more++ = SIGTTOU;
	}
	return loop_catch_signals(numbers, mask_before, signals);
}

static struct error *create_tracer(struct run *run)
{
	struct error *error = prepare_to_trace(run->trace.options, &run->tracing);

	if (!error && run->trace.options->trace) {
		error = event_log_create(&run->log);
		run->tracing.observer = (struct heap_observer){ event_log_add, run->log };
	}
	error = error ?: tracer_create(&run->tracing, &run->trace.loop.tracer);
	return error || !run->log ? error : event_log_start(run->log);
}

/* Every pid is checked before anything is loaded. */
static struct error *attach_to_pids(struct run *run)
{
	const struct options *options = run->trace.options;
	SCOPED struct process *processes = NEW_ARRAY(struct process, options->pid_count);
	struct error *error = NULL;
	size_t opened = 0;

	while (opened < options->pid_count &&
	       !(error = process_open(&processes[opened], options->pids[opened])))
		opened++;
	error = error ?: create_tracer(run);
	for (size_t i = 0; i < opened; i++) {
		error = error
				?: tracer_attach(run->trace.loop.tracer, &processes[i],
						 ARRIVAL_RUNNING);
		process_close(&processes[i]);
	}
	return error;
}

static void exit_on_interrupt(struct loop *loop, int number, bool from_terminal)
{
	if (number == SIGINT || number == SIGTERM)
		_exit(128 + number);
}

static void heed_interrupts(struct loop *loop)
{
	loop->on_signal = exit_on_interrupt;
}

/* The final report may be stuck behind its reader. The probes are off by now, so another interrupt
 * can simply end us. */
static void await_final_report(const struct trace_loop *trace)
{
	struct loop loop = { .signals = trace->loop.signals };

	loop_schedule(&loop, heed_interrupts, now() + REPEATED_SIGNAL_TIME);
	loop_watch(&loop, loop_stop, trace->reporter.ended, POLLIN);
	loop_run(&loop);
}

static struct error *report_until_the_end(struct trace_loop *trace)
{
	trace->reporter =
		(struct reporter){ tracer_ingest(trace->loop.tracer), .options = trace->options };

	struct error *error = reporter_start(&trace->reporter);

	if (error)
		return error;
	error = trace_loop_run(trace);
	reporter_request(&trace->reporter, trace->began ? REPORT_FINAL : REPORT_NONE);
	tracer_detach(trace->loop.tracer);
	await_final_report(trace);

	return error_first(error, reporter_finish(&trace->reporter));
}

static int exit_status(const struct trace_loop *trace, struct error *error)
{
	int status = message_fail(error);

	if (!trace->options->command || status == EXIT_USAGE)
		return status;
	if (status)
		return EXIT_OWN_FAILURE;
	message_fail(command_failure(trace->command));
	return command_status(trace->command,
			      trace->interrupted ? COMMAND_TIMEOUT_MILLISECONDS : 0);
}

int trace_run(const struct options *options)
{
	sigset_t mask_before;
	struct run run = { .trace.options = options };
	struct error *error =
		catch_signals(options->command, &mask_before, &run.trace.loop.signals);

	error = error ?: kernel_check_privileges() ?: outputs_check(options);
	if (!error && options->command)
		error = command_create(options->command, options->user, &mask_before,
				       &run.trace.command);
	error = error ?: attach_to_pids(&run) ?: report_until_the_end(&run.trace);
	tracer_destroy(run.trace.loop.tracer);
	event_log_destroy(run.log);
	debuginfod_close(run.tracing.debug_sources.debuginfod);
	close_scoped(&run.trace.loop.signals);

	int status = exit_status(&run.trace, error);

	command_destroy(run.trace.command);
	return status;
}
