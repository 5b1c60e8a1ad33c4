/* The parameters of a request's URL, such as ?pid=4121&view=heap, parsed and checked. Each route
 * says which of them it takes. */
#pragma once

#include "user/daemon/baseline.h"

enum parameter {
	TAKES_PID = 1 << 0,
	TAKES_VIEW = 1 << 1,
	TAKES_PPROF = 1 << 2, /* seconds, resident, and Go's gc and debug */
};

struct query {
	int pid;	     /* 0 for all */
	enum view_kind view; /* VIEW_COUNT if none was named */
	bool resident;
	uint64_t seconds; /* over which the changes are asked for; or 0 */
	/* The server adds these. */
	struct baseline baseline; /* from when those seconds began */
	uint64_t max_series;
};

/* TEXT may be NULL, and may have only the parameters in TAKES. Returns what is wrong, or NULL. */
const char *query_parse(struct query *query, const char *text, unsigned takes);
