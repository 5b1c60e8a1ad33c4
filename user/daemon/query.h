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
	uint64_t seconds; /* the interval over which changes are asked for; or 0 */
	/* The server fills in the following fields, which do not come from the URL. */
	struct baseline baseline; /* the figures at the start of that interval */
	uint64_t max_series;	  /* the configuration's max-series, which limits the metrics */
};

/* Parses the query string TEXT, which may be NULL. TAKES has a bit of enum parameter for each
 * parameter that is allowed. Returns a text that says what is wrong, or NULL on success. */
const char *query_parse(struct query *query, const char *text, unsigned takes);
