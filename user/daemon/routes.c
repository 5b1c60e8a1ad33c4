#include "user/daemon/routes.h"

#include "user/base/text.h"
#include "user/report/report.h"
#include "user/report/selection.h"

#include <jansson.h>
#include <string.h>

/* Of each view of each process, in a page of all of them. The rest are summed in one row. */
#define OVERVIEW_STACKS 20

static route_writer write_index, write_processes, write_pprof, write_html;

static const struct route routes[] = {
	{ "/", "text/plain; charset=utf-8", write_index, true, "this list" },
	{ "/metrics", "text/plain; version=0.0.4; charset=utf-8", metrics_write, true,
	  "for Prometheus" },
	{ "/processes", "application/json", write_processes, false,
	  "those that are watched, the suspects first" },
	{ "/report", "text/html; charset=utf-8", write_html, false,
	  "a page; takes pid=N and view=heap|pages" },
	{ "/debug/pprof/heap", "application/octet-stream", write_pprof, false,
	  "a pprof profile; takes the same" },
};

const struct route *route_find(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		if (!strcmp(routes[i].path, path))
			return &routes[i];
	return NULL;
}

static bool write_index(FILE *stream, struct premises *premises, const struct query *query)
{
	fputs("allocbpf " ALLOCBPF_VERSION "\n\n", stream);
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		fprintf(stream, "%-20s%s\n", routes[i].path, routes[i].help);
	return true;
}

struct listed {
	struct standing standing;
	const struct image_snapshot *image;
};

static int by_rank(const void *left, const void *right)
{
	return standing_compare(&((const struct listed *)left)->standing,
				&((const struct listed *)right)->standing);
}

static json_t *live_bytes_of(const struct image_snapshot *image, enum view_kind view)
{
	return image_has_view(image, view)
		       ? json_integer((json_int_t)image->views[view].cost.live_bytes)
		       : json_null();
}

static void write_listed(FILE *stream, const struct listed *listed)
{
	const struct image_facts *facts = &listed->image->facts;
	const struct standing *standing = &listed->standing;
	SCOPED char *name = text_printable(facts->name), *service = text_printable(facts->service);
	json_t *entry = json_pack(
		"{si ss ss? sI sI sb sI ss so so}", "pid", facts->pid, "name", name, "service",
		*service ? service : NULL, "rss_bytes", (json_int_t)facts->rss_bytes,
		"anonymous_bytes", (json_int_t)standing->anonymous_bytes, "growing",
		standing->growing, "growth_bytes_per_second", (json_int_t)standing->rate,
		"heap_probes", probe_state_word(standing->probes), "heap_live_bytes",
		live_bytes_of(listed->image, VIEW_HEAP), "pages_live_bytes",
		live_bytes_of(listed->image, VIEW_PAGES));

	json_dumpf(entry, stream, 0);
	json_decref(entry);
}

static bool write_processes(FILE *stream, struct premises *premises, const struct query *query)
{
	struct snapshot *snapshot = tracer_snapshot(
		premises->tracer, false, (struct scope){ ONLY_LIVING, query->pid, .brief = true });
	struct standings standings = board_read(&premises->board);
	SCOPED struct listed *all = NULL;
	size_t count = 0;

	for_each_image(image, snapshot)
		*APPEND(all, count) =
			(struct listed){ standings_find(&standings, image->facts.pid), image };
	SORT(all, count, by_rank);
	fputs("{\"processes\": [", stream);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? ",\n" : "\n", stream);
		write_listed(stream, &all[i]);
	}
	fputs("\n]}\n", stream);
	tracer_release(premises->tracer, snapshot);
	free(standings.all);
	return count || !query->pid;
}

static bool has_some_view(const struct image_snapshot *image, const void *unused)
{
	return image_has_view(image, VIEW_HEAP) || image_has_view(image, VIEW_PAGES);
}

/* A format with one view would take a heap that is no longer traced for the present state. */
static void narrow(struct snapshot *snapshot, const struct format *format, enum view_kind view)
{
	for_each_image(image, snapshot) {
		if (view != VIEW_COUNT)
			image_drop_view(image, view == VIEW_HEAP ? VIEW_PAGES : VIEW_HEAP);
		else if (format->write == pprof_write && image->facts.probes_off)
			image_drop_view(image, VIEW_HEAP);
	}
	snapshot_keep_images(snapshot, has_some_view, NULL);
}

static bool write_report(FILE *stream, struct tracer *tracer, const struct query *query,
			 const char *format_name, size_t top)
{
	struct snapshot *snapshot = tracer_snapshot(
		tracer, false, (struct scope){ .ended_since = ONLY_LIVING, .pid = query->pid });
	const struct selection selection = { .sort = SORT_LIVE };
	const struct format *format = formats;

	while (strcmp(format->name, format_name) != 0)
		format++;
	narrow(snapshot, format, query->view);

	bool found = snapshot->image_count || !query->pid;

	if (found) {
		snapshot_select(snapshot, &selection);
		snapshot_keep_top(snapshot, top, true);
		tracer_name(tracer, snapshot);
		format->write(stream, snapshot, &(struct report_style){ 0 });
	}
	tracer_release(tracer, snapshot);
	return found;
}

static bool write_pprof(FILE *stream, struct premises *premises, const struct query *query)
{
	return write_report(stream, premises->tracer, query, "pprof", 0);
}

static bool write_html(FILE *stream, struct premises *premises, const struct query *query)
{
	return write_report(stream, premises->tracer, query, "html",
			    query->pid ? 0 : OVERVIEW_STACKS);
}
