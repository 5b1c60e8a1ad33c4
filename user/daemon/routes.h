/* The paths that the daemon's HTTP server answers, as a table, and the functions that write their
 * bodies. Each writes its whole body from one snapshot, so the figures in an answer agree with each
 * other. */
#pragma once

#include "user/daemon/query.h"
#include "user/daemon/shared.h"

/* False if no process is as the query says. */
typedef bool route_writer(FILE *stream, struct shared_state *shared, const struct query *query);

struct route {
	const char *path;
	const char *content_type;
	route_writer *write;
	bool is_small;	/* however many processes and stacks there are */
	unsigned takes; /* enum parameter */
	const char *help;
};

/* NULL if there is none. */
const struct route *route_find(const char *path);

enum baseline_result { BASELINE_TAKEN, BASELINE_NO_PROCESS, BASELINE_NO_SPACE };

/* For a query with seconds=N: records the figures that the changes will be counted from. */
enum baseline_result route_take_baseline(struct shared_state *shared, struct query *query);

/* In metrics.c. */
route_writer metrics_write;
