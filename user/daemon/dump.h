/* The periodic report on standard output: the top stacks of the processes that matter most. */
#pragma once

#include "user/daemon/shared.h"
#include "user/report/report.h"

struct dump_style {
	uint64_t top; /* processes, and stacks of each; 0 for all */
	enum sort_key sort;
	const struct format *format;
	struct report_style style;
};

/* Gives up on a reader that stalls, and says so. It takes snapshots. */
void dump_top(struct shared_state *shared, const struct dump_style *style);
