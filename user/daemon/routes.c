#include "user/daemon/routes.h"

#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/report/pprof.h"
#include "user/report/ranking.h"
#include "user/report/report.h"

#include <jansson.h>
#include <string.h>

/* Of each view of each process, in the HTML report of all of them. The rest are summed in one row.
 */
#define OVERVIEW_STACKS 20

static route_writer write_index, write_processes, write_html, write_heap, write_allocs;

static const struct route routes[] = {
	{ "/", "text/plain; charset=utf-8", write_index, true, 0, "this list" },
	{ "/metrics", "text/plain; version=0.0.4; charset=utf-8", metrics_write, true, 0,
	  "for Prometheus" },
	{ "/processes", "application/json", write_processes, false, TAKES_PID,
	  "those that are watched, the suspects first" },
	{ "/report", "text/html; charset=utf-8", write_html, false, TAKES_PID | TAKES_VIEW,
	  "a page; takes pid=N and view=" VIEW_KEYS("|") },
	{ "/debug/pprof/heap", "application/octet-stream", write_heap, false,
	  TAKES_PID | TAKES_VIEW | TAKES_PPROF,
	  "a pprof profile; takes the same, seconds=N and resident=1" },
	{ "/debug/pprof/allocs", "application/octet-stream", write_allocs, false,
	  TAKES_PID | TAKES_VIEW | TAKES_PPROF, "that profile, for Alloy and Parca" },
};

const struct route *route_find(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		if (!strcmp(routes[i].path, path))
			return &routes[i];
	return NULL;
}

static bool write_index(FILE *stream, struct shared_state *shared, const struct query *query)
{
	fputs("allocbpf " ALLOCBPF_VERSION "\n\n", stream);
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		fprintf(stream, "%-21s%s\n", routes[i].path, routes[i].help);
	return true;
}

struct listed {
	struct process_state state; /* first, as these are sorted by it */
	const struct image_snapshot *image;
};

static void write_listed(FILE *stream, const struct listed *listed)
{
	const struct image_facts *facts = &listed->image->facts;
	const struct process_state *state = &listed->state;
	SCOPED char *name = text_printable(facts->name), *service = text_printable(facts->service);
	json_t *entry = json_pack(
		"{si ss ss? sI sI sI sb sI so ss}", "pid", facts->pid, "name", name, "service",
		*service ? service : NULL, "rss_bytes", (json_int_t)facts->size.rss_bytes,
		"anonymous_bytes", (json_int_t)state->anonymous_bytes, "swap_bytes",
		(json_int_t)state->swap_bytes, "growing", state->growing, "growth_bytes_per_second",
		(json_int_t)state->rate, "time_to_limit_seconds",
		state->time_left > 0 ? json_real(state->time_left) : json_null(), "heap_probes",
		probe_state_words[state->probes]);

	for_each_view(view) {
		SCOPED char *key = xasprintf("%s_live_bytes", view_types[view].key);
		json_int_t bytes = (json_int_t)listed->image->views[view].cost.live_bytes;

		json_object_set_new(entry, key,
				    image_has_view(listed->image, view) ? json_integer(bytes)
									: json_null());
	}
	json_dumpf(entry, stream, 0);
	json_decref(entry);
}

static bool write_processes(FILE *stream, struct shared_state *shared, const struct query *query)
{
	struct snapshot *snapshot = ingest_snapshot(
		shared->ingest, false, (struct scope){ ONLY_LIVING, query->pid, .brief = true });
	struct process_states states = stats_copy_states(&shared->stats);
	SCOPED struct listed *all = NULL;
	size_t count = 0;

	for_each_image(image, snapshot)
		*APPEND(all, count) =
			(struct listed){ process_states_find(&states, image->facts.pid), image };
	SORT(all, count, process_state_compare);
	fputs("{\"processes\": [", stream);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? ",\n" : "\n", stream);
		write_listed(stream, &all[i]);
	}
	fputs("\n]}\n", stream);
	snapshot_release(snapshot);
	free(states.all);
	return count || !query->pid;
}

static bool has_some_view(const struct image_snapshot *image, const void *unused)
{
	return image_has_view(image, image_main_view(image));
}

static struct snapshot *take_snapshot(struct ingest *ingest, int pid)
{
	return ingest_snapshot(ingest, false,
			       (struct scope){ .ended_since = ONLY_LIVING, .pid = pid });
}

/* Takes over a draft, and selects the processes that have VIEW, and only that view of them. With
 * VIEW_COUNT it selects every view. */
static struct selection *select_view(struct snapshot *snapshot, enum view_kind view)
{
	for_each_image(image, snapshot)
		for_each_view(other)
			if (view != VIEW_COUNT && other != view)
				image_drop_view(image, other);

	struct selection *selection = selection_create(snapshot);

	selection_keep_images(selection, has_some_view, NULL);
	return selection;
}

static bool write_html(FILE *stream, struct shared_state *shared, const struct query *query)
{
	SCOPED_SELECTION struct selection *selection =
		select_view(take_snapshot(shared->ingest, query->pid), query->view);

	if (query->pid && !selection->image_count)
		return false;
	selection_rank(selection, SORT_LIVE, false);
	selection_keep_top(selection, query->pid ? 0 : OVERVIEW_STACKS, true);
	ingest_name(shared->ingest, selection);
	html_write(stream, selection, &(struct report_style){ 0 });
	return true;
}

/* A heap that is no longer probed stands still, which a reader would take for its present state. So
 * it does not count here. */
static enum view_kind pprof_view(const struct snapshot *snapshot, const struct query *query)
{
	if (query->view != VIEW_COUNT)
		return query->view;
	for_each_view(view)
		for_each_image(image, snapshot)
			if (image_has_view(image, view) && !image_view_is_frozen(image, view))
				return view;
	return VIEW_COUNT - 1;
}

enum baseline_result route_take_baseline(struct shared_state *shared, struct query *query)
{
	struct snapshot *snapshot = take_snapshot(shared->ingest, query->pid);
	enum view_kind view = pprof_view(snapshot, query);
	SCOPED_SELECTION struct selection *selection = select_view(snapshot, view);

	if (query->pid && !selection->image_count)
		return BASELINE_NO_PROCESS;
	return baseline_init(&query->baseline, snapshot, view, shared->store.directory)
		       ? BASELINE_TAKEN
		       : BASELINE_NO_SPACE;
}

static bool write_pprof(FILE *stream, struct ingest *ingest, const struct query *query,
			bool is_allocs)
{
	struct snapshot *snapshot = take_snapshot(ingest, query->pid);
	struct pprof_scrape scrape = {
		.view = query->seconds ? query->baseline.view : pprof_view(snapshot, query),
		.wall_time = clock_read(CLOCK_REALTIME) - (now() - snapshot->taken),
		.duration = query->seconds ? snapshot->taken - query->baseline.taken : 0,
		.resident = query->resident,
		.keeps_files_apart = is_allocs,
	};

	/* A heap that stands still is given only to one who asks for that process, or for changes.
	 */
	for_each_image(image, snapshot)
		if (image_view_is_frozen(image, scrape.view) && !query->pid && !query->seconds)
			image_drop_view(image, scrape.view);
	if (query->seconds)
		baseline_subtract(&query->baseline, snapshot);

	SCOPED_SELECTION struct selection *selection = select_view(snapshot, scrape.view);

	if (query->pid && !selection->image_count)
		return false;
	selection_rank(selection, is_allocs ? SORT_TOTAL : SORT_LIVE, false);
	ingest_name(ingest, selection);
	pprof_write_scrape(stream, selection, &scrape);
	return true;
}

static bool write_heap(FILE *stream, struct shared_state *shared, const struct query *query)
{
	return write_pprof(stream, shared->ingest, query, false);
}

static bool write_allocs(FILE *stream, struct shared_state *shared, const struct query *query)
{
	return write_pprof(stream, shared->ingest, query, true);
}
