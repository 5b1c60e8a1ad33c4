/* The paths that the daemon's HTTP server answers, as a table, and the functions that write their
 * bodies. Each writes its whole body from one snapshot, so the figures in an answer agree with each
 * other. */
#pragma once

#include "user/daemon/query.h"
#include "user/daemon/shared.h"

/* Writes the body of an answer. Returns false if no process matches the query. */
typedef bool route_writer(FILE *stream, struct shared_state *shared, const struct query *query);

struct route {
	const char *path;
	const char *content_type;
	route_writer *write;
	/* The body is small however many processes and stacks there are, so it is buffered in
	 * memory. */
	bool is_small;
	unsigned takes; /* the parameters that the route accepts, as bits of enum parameter */
	const char *help;
};

/* Returns the route for PATH, or NULL if there is none. */
const struct route *route_find(const char *path);

enum baseline_result { BASELINE_TAKEN, BASELINE_NO_PROCESS, BASELINE_NO_SPACE };

/* For a query with seconds=N: records the figures that the changes will be counted from. */
enum baseline_result route_take_baseline(struct shared_state *shared, struct query *query);

/* In metrics.c. */
route_writer metrics_write;
