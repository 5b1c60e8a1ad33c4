/* The loop that runs a trace: signals, timers, targets that come and go. */
#pragma once

#include "user/cli/reporter.h"
#include "user/remote/command.h"

struct control {
	const struct options *options;
	struct tracer *tracer;
	struct reporter *reporter;
	struct command *command; /* or NULL */
	int signals;		 /* a signalfd */

	/* The outcome. */
	struct error *error;
	bool began;	  /* something was traced, so a final report is due */
	bool interrupted; /* by SIGINT, which the command has been given too */
};

/* Returns when it is time to stop, with the figures frozen. It runs on a thread of its own, whose
 * end lets go of the command's processes. */
struct error *control_run(struct control *control);

/* 0 if there is none. *FROM_TERMINAL says whether the whole process group got it. */
int control_next_signal(const struct control *control, bool *from_terminal);
