/* The report that the daemon prints on standard output, at each interval and on SIGUSR1. It has the
 * top stacks of the processes that matter most: those that grow, then those with heap probes, then
 * the largest. The saver's thread writes it. */
#pragma once

#include "user/daemon/shared.h"
#include "user/report/report.h"

struct dump_style {
	uint64_t top; /* how many processes to show, and how many stacks of each; 0 for all */
	enum sort_key sort;
	const struct format *format;
	struct report_style style;
};

/* Takes the snapshots that it needs, and prints the report. If the reader of standard output
 * stalls, it gives up and logs that. */
void dump_top(struct shared_state *shared, const struct dump_style *style);
