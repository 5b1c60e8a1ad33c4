/* Prometheus's text format. Processes are summed by name and service, never labelled by pid, and
 * all but max-series of those groups are summed in one more. */
#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/daemon/routes.h"

#include <dirent.h>
#include <math.h>
#include <string.h>

#define OTHER_PROCESSES "[other]"

/* Name, the end of the metric's name, and its help. */
#define FIGURES(X)                                                                        \
	X(FIGURE_COUNT, "processes", "Processes that are watched.")                       \
	X(FIGURE_GROWING, "growing_processes",                                            \
	  "Processes that grow steadily, or near their limit.")                           \
	X(FIGURE_PROBED, "probed_processes", "Processes that have heap probes.")          \
	X(FIGURE_RESIDENT, "resident_bytes", "Resident memory.")                          \
	X(FIGURE_ANONYMOUS, "anonymous_bytes", "Resident anonymous memory.")              \
	X(FIGURE_SWAP, "swap_bytes", "Anonymous memory that is swapped out.")             \
	X(FIGURE_RATE, "growth_bytes_per_second", "Recent change of those two together.") \
	X(FIGURE_TIME_LEFT, "time_to_limit_seconds",                                      \
	  "Until the first that grows reaches its limit.")                                \
	X(FIGURE_PROBE_TIME, "probe_cpu_seconds",                                         \
	  "Estimated CPU time that probes have taken of them.")

/* After those come the live bytes of each view. */
#define FIGURE_NAME(name, ending, help) name,
enum figure_kind {
	FIGURES(FIGURE_NAME) FIGURE_OF_VIEW,
	FIGURE_KINDS = FIGURE_OF_VIEW + VIEW_COUNT
};

struct series {
	const char *process, *service;
	double figures[FIGURE_KINDS];
};

static void put_head(FILE *stream, const char *name, const char *help)
{
	bool counts = !strcmp(strrchr(name, '_') ?: "", "_total");

	fprintf(stream, "# HELP allocbpf_%s %s\n# TYPE allocbpf_%s %s\n", name, help, name,
		counts ? "counter" : "gauge");
}

static void put_single(FILE *stream, const char *name, const char *help, double value)
{
	put_head(stream, name, help);
	fprintf(stream, "allocbpf_%s %.15g\n", name, value);
}

/* WORD is one of ours, which needs no escape. */
static void put_labelled(FILE *stream, const char *name, const char *label, const char *word,
			 uint64_t value)
{
	fprintf(stream, "allocbpf_%s{%s=\"%s\"} %.15g\n", name, label, word, (double)value);
}

/* TEXT is printable, so it has no line end. */
static void put_escaped(FILE *stream, const char *text)
{
	for (; *text; text++) {
		if (*text == '\\' || *text == '"')
			fputc('\\', stream);
		fputc(*text, stream);
	}
}

static void put_series(FILE *stream, const struct series *all, size_t count)
{
#define FIGURE_WORDS(name, ending, help) { ending, help },
	static const char *const words[][2] = { FIGURES(FIGURE_WORDS) };

	for (enum figure_kind kind = 0; kind < FIGURE_KINDS; kind++) {
		const struct view_type *view =
			kind < FIGURE_OF_VIEW ? NULL : &view_types[kind - FIGURE_OF_VIEW];
		SCOPED char *name =
			view ? xasprintf("%s_live_bytes", view->key) : xstrdup(words[kind][0]);

		put_head(stream, name, view ? view->metric_help : words[kind][1]);
		for (size_t i = 0; i < count; i++) {
			fprintf(stream, "allocbpf_%s{process=\"", name);
			put_escaped(stream, all[i].process);
			fputs("\",service=\"", stream);
			put_escaped(stream, all[i].service);
			if (isinf(all[i].figures[kind]))
				fputs("\"} +Inf\n", stream);
			else
				fprintf(stream, "\"} %.15g\n", all[i].figures[kind]);
		}
	}
}

static struct series series_of(const struct image_snapshot *image, struct process_state state)
{
	bool probed = probes_are_on(state.probes);
	struct series series = {
		.figures = {
			[FIGURE_COUNT] = 1,
			[FIGURE_GROWING] = state.growing,
			[FIGURE_PROBED] = probed,
			[FIGURE_RESIDENT] = (double)image->facts.size.rss_bytes,
			[FIGURE_ANONYMOUS] = (double)state.anonymous_bytes,
			[FIGURE_SWAP] = (double)state.swap_bytes,
			[FIGURE_TIME_LEFT] = state.time_left > 0 ? state.time_left : INFINITY,
			[FIGURE_RATE] = (double)(int64_t)state.rate,
			[FIGURE_PROBE_TIME] = in_seconds(image->facts.probe_time),
		},
	};

	for_each_view(view)
		if (probed || !view_types[view].from_allocator)
			series.figures[FIGURE_OF_VIEW + view] =
				(double)image->views[view].cost.live_bytes;
	return series;
}

/* Of the times left, the least counts. */
static void series_add(struct series *sum, const struct series *part)
{
	double least = MIN(sum->figures[FIGURE_TIME_LEFT], part->figures[FIGURE_TIME_LEFT]);

	for (enum figure_kind kind = 0; kind < FIGURE_KINDS; kind++)
		sum->figures[kind] += part->figures[kind];
	sum->figures[FIGURE_TIME_LEFT] = least;
}

static int by_labels(const void *left_series, const void *right_series)
{
	const struct series *left = left_series, *right = right_series;

	return strcmp(left->process, right->process) ?: strcmp(left->service, right->service);
}

static int by_rank(const void *left_series, const void *right_series)
{
	const double *left = ((const struct series *)left_series)->figures;
	const double *right = ((const struct series *)right_series)->figures;

	return COMPARE(right[FIGURE_GROWING] > 0, left[FIGURE_GROWING] > 0) ?:
	       COMPARE(right[FIGURE_PROBED] > 0, left[FIGURE_PROBED] > 0) ?:
	       COMPARE(right[FIGURE_ANONYMOUS], left[FIGURE_ANONYMOUS]) ?:
	       by_labels(left_series, right_series);
}

/* Returns how many are left. A process that is named like the rest counts among them. */
static size_t merge(struct series *all, size_t count, size_t limit)
{
	struct series other = { .process = OTHER_PROCESSES,
				.service = "",
				.figures[FIGURE_TIME_LEFT] = INFINITY };
	size_t kept = 0;

	SORT(all, count, by_labels);
	for (size_t i = 0; i < count; i++) {
		if (!by_labels(&all[i], &other))
			series_add(&other, &all[i]);
		else if (kept && !by_labels(&all[i], &all[kept - 1]))
			series_add(&all[kept - 1], &all[i]);
		else
			all[kept++] = all[i];
	}
	SORT(all, kept, by_rank);
	while (kept > limit)
		series_add(&other, &all[--kept]);
	if (other.figures[FIGURE_COUNT] > 0)
		all[kept++] = other;
	return kept;
}

static void put_processes(FILE *stream, const struct snapshot *snapshot, struct stats *stats,
			  size_t limit)
{
	struct process_states states = stats_copy_states(stats);
	SCOPED struct series *all = NEW_ARRAY(struct series, snapshot->image_count);
	char **labels = NEW_ARRAY(char *, 2 * snapshot->image_count + 1);
	uint64_t tally[PROBE_STATE_COUNT] = { 0 };
	size_t count = 0;

	for_each_image(image, snapshot) {
		struct process_state state = process_states_find(&states, image->facts.pid);

		if (image->facts.ended)
			continue;
		tally[state.probes]++;
		all[count] = series_of(image, state);
		all[count].process = labels[2 * count] = text_printable(image->facts.name);
		all[count].service = labels[2 * count + 1] = text_printable(image->facts.service);
		count++;
	}
	put_series(stream, all, merge(all, count, limit));
	put_head(stream, "heap_probes",
		 "Processes, by whether they have heap probes, or else why not.");
	for (enum probe_state state = 0; state < PROBE_STATE_COUNT; state++)
		put_labelled(stream, "heap_probes", "state", probe_state_words[state],
			     tally[state]);
	freeargv(labels);
	free(states.all);
}

static void put_work(FILE *stream, const struct stats *stats)
{
	put_head(stream, "deaths_total",
		 "Processes that were killed for want of memory, or that crashed.");
	put_labelled(stream, "deaths_total", "cause", occasion_words[OCCASION_OOM],
		     stats->oom_kills);
	put_labelled(stream, "deaths_total", "cause", "pressure", stats->pressure_kills);
	put_labelled(stream, "deaths_total", "cause", occasion_words[OCCASION_CRASH],
		     stats->crashes);
	put_head(stream, "saved_profiles_total", "Profiles saved to the state directory.");
	for (enum occasion occasion = 0; occasion < OCCASION_COUNT; occasion++)
		put_labelled(stream, "saved_profiles_total", "occasion", occasion_words[occasion],
			     stats->saved[occasion]);
	put_single(stream, "skipped_profiles_total",
		   "Profiles not saved, as too many came at once.", (double)stats->skipped_saves);
	put_single(stream, "failed_profiles_total", "Profiles that could not be saved.",
		   (double)stats->failed_saves);
	put_single(stream, "kept_profiles_bytes", "Size of the profiles in the state directory.",
		   (double)stats->kept_bytes);
	put_single(stream, "http_refused_requests_total",
		   "Requests with a wrong token or Host header.", (double)stats->refused_requests);
	put_single(stream, "http_dropped_clients_total", "Clients that were too slow, or too many.",
		   (double)stats->dropped_clients);
	put_single(stream, "config_last_reload_successful", "0 if the last reload met a mistake.",
		   !stats->reload_failed);
}

static double count_descriptors(void)
{
	DIR *listing = opendir("/proc/self/fd");
	double count = 0;

	if (!listing)
		return 0;
	for (const struct dirent *entry; (entry = readdir(listing));)
		count += *entry->d_name != '.';
	closedir(listing);
	return count - 1;
}

static void put_cost(FILE *stream, const struct selection *selection, uint64_t max_memory)
{
	put_head(stream, "lost_total", "What was dropped, thinned or left out, by reason.");
	for (enum loss loss = 0; loss < FIRST_KIND_OF_EVENT; loss++)
		put_labelled(stream, "lost_total", "reason", loss_kinds[loss].key,
			     selection->snapshot->losses.counts[loss]);
	put_head(stream, "lost_events_total", "The dropped events whose kind is known.");
	for (enum loss kind = FIRST_KIND_OF_EVENT; kind < LOSS_COUNT; kind++)
		put_labelled(stream, "lost_events_total", "kind", loss_kinds[kind].words,
			     selection->snapshot->losses.counts[kind]);
	put_single(stream, "own_cpu_seconds_total", "CPU time of the daemon's threads.",
		   in_seconds(clock_read(CLOCK_PROCESS_CPUTIME_ID)));
	put_single(stream, "own_memory_bytes", "The daemon's anonymous memory and BPF maps.",
		   (double)selection->own_memory);
	put_single(stream, "own_memory_limit_bytes", "What max-memory allows.", (double)max_memory);
	put_single(stream, "own_descriptors", "Files that the daemon has open.",
		   count_descriptors());
	put_head(stream, "build_info", "The daemon's version.");
	put_labelled(stream, "build_info", "version", ALLOCBPF_VERSION, 1);
}

bool metrics_write(FILE *stream, struct shared_state *shared, const struct query *query)
{
	/* With the images that have ended, or the counts of losses could fall. */
	SCOPED_SELECTION struct selection *selection = selection_create(
		ingest_snapshot(shared->ingest, false, (struct scope){ .brief = true }));

	ingest_name(shared->ingest, selection); /* which trims our own memory, and measures it */
	put_processes(stream, selection->snapshot, &shared->stats, query->max_series);
	put_cost(stream, selection, shared->max_memory);
	put_work(stream, &shared->stats);
	return true;
}
