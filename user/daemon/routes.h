/* What the HTTP interface serves. Each route writes its whole body from one snapshot. */
#pragma once

#include "user/daemon/premises.h"

struct query {
	int pid;	     /* 0 for all */
	enum view_kind view; /* VIEW_COUNT if none was named */
	uint64_t max_series;
};

/* False if no process is as the query says. */
typedef bool route_writer(FILE *stream, struct premises *premises, const struct query *query);

struct route {
	const char *path;
	const char *content_type;
	route_writer *write;
	bool is_small; /* however many processes and stacks there are */
	const char *help;
};

/* NULL if there is none. */
const struct route *route_find(const char *path);

route_writer metrics_write;
