#include "user/cli/trace.h"

#include "user/base/messages.h"
#include "user/base/threads.h"
#include "user/capture/kernel.h"
#include "user/cli/control.h"
#include "user/cli/event_log.h"
#include "user/cli/outputs.h"
#include "user/cli/setup.h"

#include <poll.h>

/* One Ctrl-C can arrive twice, from the terminal and from sudo or timeout. */
#define REPEATED_SIGNAL_MILLISECONDS 1000
#define COMMAND_PATIENCE_MILLISECONDS 2000

struct run {
	struct control control;
	struct event_log *log;
	struct debuginfod *debuginfod;
};

static int catch_signals(bool with_command, sigset_t *mask_before)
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
	return signals_catch(numbers, mask_before);
}

static struct error *create_tracer(struct run *run)
{
	const struct options *options = run->control.options;
	struct tracer_options tracing = tracer_options_from(options);
	struct error *error = options->debuginfod ? debuginfod_open(&run->debuginfod) : NULL;

	if (!error && options->trace) {
		error = event_log_create(&run->log);
		tracing.observer = (struct heap_observer){ event_log_add, run->log };
	}
	tracing.debug_sources.debuginfod = run->debuginfod;
	set_own_limits();
	return error ?: tracer_create(&tracing, &run->control.tracer) ?: run->log ? event_log_start(run->log) : NULL;
}

/* Every pid is checked before anything is loaded. */
static struct error *attach_to_pids(struct run *run)
{
	const struct options *options = run->control.options;
	SCOPED struct process *processes = NEW_ARRAY(struct process, options->pid_count);
	struct error *error = NULL;
	size_t opened = 0;

	while (opened < options->pid_count &&
	       !(error = process_open(&processes[opened], options->pids[opened])))
		opened++;
	error = error ?: create_tracer(run);
	for (size_t i = 0; i < opened; i++) {
		error = error ?: tracer_attach(run->control.tracer, &processes[i], ARRIVAL_RUNNING);
		process_close(&processes[i]);
	}
	return error;
}

/* The final report may be stuck behind its reader. The probes are off by now, so another interrupt
 * can simply end us. */
static void await_final_report(const struct control *control)
{
	struct pollfd waits[] = { { reporter_fd(control->reporter), POLLIN, 0 },
				  { control->signals, POLLIN, 0 } };
	bool from_terminal;

	if (poll(waits, 1, REPEATED_SIGNAL_MILLISECONDS) > 0)
		return;
	while (control_next_signal(control, &from_terminal))
		;
	while (poll(waits, ARRAY_SIZE(waits), -1) < 0 || !waits[0].revents) {
		int signal = control_next_signal(control, &from_terminal);

		if (signal == SIGINT || signal == SIGTERM)
			_exit(128 + signal);
	}
}

static struct error *report_until_the_end(struct control *control)
{
	struct error *error = reporter_start(control->tracer, control->options, &control->reporter);

	if (error)
		return error;
	error = control_run(control);
	reporter_request(control->reporter, control->began ? REPORT_FINAL : REPORT_NONE);
	tracer_detach(control->tracer);
	await_final_report(control);

	return error_first(error, reporter_finish(control->reporter));
}

static int exit_status(const struct control *control, struct error *error)
{
	int status = message_fail(error);

	if (!control->options->command || status == EXIT_USAGE)
		return status;
	if (status)
		return EXIT_OWN_FAILURE;
	message_fail(command_failure(control->command));
	return command_status(control->command,
			      control->interrupted ? COMMAND_PATIENCE_MILLISECONDS : 0);
}

int trace_run(const struct options *options)
{
	sigset_t mask_before;
	SCOPED_FD int signals = catch_signals(options->command, &mask_before);
	struct run run = { .control = { .options = options, .signals = signals } };
	struct error *error = kernel_check_privileges() ?: outputs_check(options);

	if (!error && options->command)
		error = command_create(options->command, options->user, &mask_before,
				       &run.control.command);
	error = error ?: attach_to_pids(&run) ?: report_until_the_end(&run.control);
	tracer_destroy(run.control.tracer);
	event_log_destroy(run.log);
	debuginfod_close(run.debuginfod);

	int status = exit_status(&run.control, error);

	command_destroy(run.control.command);
	return status;
}
