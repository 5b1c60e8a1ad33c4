#include "user/daemon/query.h"

#include "user/base/units.h"

#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <limits.h>
#include <string.h>

#define MAX_SECONDS (24 * 3600)

static const struct {
	const char *name;
	enum parameter kind;
} known[] = {
	{ "pid", TAKES_PID },	     { "view", TAKES_VIEW }, { "seconds", TAKES_PPROF },
	{ "resident", TAKES_PPROF }, { "gc", TAKES_PPROF },  { "debug", TAKES_PPROF },
};

/* A profile that ignored a parameter could be mistaken for what was asked. Elsewhere an unknown one
 * is likelier to be a scraper's own, or there to get past a cache. */
static bool are_all_taken(const struct evkeyvalq *parameters, unsigned takes)
{
	for (const struct evkeyval *each = parameters->tqh_first; each;
	     each = each->next.tqe_next) {
		bool is_taken = !(takes & TAKES_PPROF);

		for (size_t i = 0; i < ARRAY_SIZE(known); i++)
			if (!strcasecmp(known[i].name, each->key))
				is_taken = known[i].kind & takes;
		if (!is_taken)
			return false;
	}
	return true;
}

/* True if it is absent too, which leaves NUMBER as it is. */
static bool read_number(const struct evkeyvalq *parameters, const char *name, uint64_t least,
			uint64_t most, uint64_t *number)
{
	const char *text = evhttp_find_header(parameters, name);

	return !text || (parse_count(text, number) && *number >= least && *number <= most);
}

/* As in Go, the first of a parameter that is repeated counts. Go's gc asks for a collection first,
 * and there is never any garbage in our figures. */
static const char *read_parameters(struct query *query, const struct evkeyvalq *parameters)
{
	const char *view = evhttp_find_header(parameters, "view");
	uint64_t pid = 0, resident = 0, debug;

	if (!read_number(parameters, "pid", 1, INT_MAX, &pid))
		return "That is not a pid. See /processes.";
	if (!read_number(parameters, "seconds", 1, MAX_SECONDS, &query->seconds))
		return "The seconds are a whole number from 1 to 86400.";
	if (!read_number(parameters, "debug", 0, 0, &debug))
		return "There is no text form: leave out debug, or see /report.";
	for (query->view = 0; query->view < VIEW_COUNT; query->view++)
		if (view && !strcasecmp(view, view_types[query->view].key))
			break;
	if (view && query->view == VIEW_COUNT)
		return "The view is " VIEW_KEYS(" or ") ".";
	if (!read_number(parameters, "resident", 0, 1, &resident) ||
	    (resident && (!view || !view_types[query->view].is_reserved)))
		return "Ask for resident memory with view=pages&resident=1.";
	query->pid = (int)pid;
	query->resident = resident;
	return NULL;
}

const char *query_parse(struct query *query, const char *text, unsigned takes)
{
	struct evkeyvalq parameters;

	*query = (struct query){ .view = VIEW_COUNT };
	if (!takes)
		return NULL;
	if (evhttp_parse_query_str(text ?: "", &parameters))
		return "Write the query like ?pid=4121&view=heap.";

	const char *problem = are_all_taken(&parameters, takes)
				      ? read_parameters(query, &parameters)
				      : "That page does not take such a parameter. See /.";

	evhttp_clear_headers(&parameters);
	return problem;
}
