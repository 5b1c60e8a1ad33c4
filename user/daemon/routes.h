/* What the HTTP interface serves. Each route writes its whole body from one snapshot. */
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

enum beginning { BEGUN, NOTHING_TO_BEGIN, CANNOT_BEGIN };

/* Gives a query for the changes over some seconds its baseline. */
enum beginning route_begin_changes(struct shared_state *shared, struct query *query);

route_writer metrics_write;
