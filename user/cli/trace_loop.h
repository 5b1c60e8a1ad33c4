/* The handlers that the control loop runs during a trace from the command line.
 *
 * They ask for a report at each interval and on SIGUSR1, attach to the processes that a command
 * starts, and pass signals on to that command. The trace ends on SIGINT, SIGTERM or SIGHUP, when
 * its time is up, when no target is left, or when its reports can no longer be written. */
#pragma once

#include "user/cli/reporter.h"
#include "user/control/loop.h"
#include "user/remote/command.h"

struct trace_loop {
	struct loop loop; /* the caller sets its tracer and its signals */
	const struct options *options;
	struct reporter reporter;
	struct command *command; /* or NULL */

	uint64_t start;	      /* when the trace began */
	bool following;	      /* some process of the traced command is still running */
	bool warned_of_child; /* a failure to trace a child has been reported; later ones are not */
	/* SIGTSTP, SIGTTIN or SIGTTOU has asked allocbpf to suspend itself. */
	bool stop_wanted;

	/* The outcome. */
	struct error *error;
	bool began;	  /* something was traced, so a final report is due */
	bool interrupted; /* allocbpf got SIGINT, which the command has been given too */
};

/* Returns when it is time to stop, with the figures frozen. The loop runs on a thread of its own,
 * because the end of that thread is what releases the command's processes from ptrace. */
struct error *trace_loop_run(struct trace_loop *trace);
