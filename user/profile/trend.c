/* Whether each stack is growing.
 *
 * A stack grows if it has risen steadily and still does, and if that cannot be put down to its
 * taking over from blocks older than the trace. Where it could be, it is too early to say. */
#include "user/base/clock.h"
#include "user/profile/snapshot.h"

#include <math.h>

#define MIN_JUDGED_TIME (2 * SECOND)
#define FLAT_WITHIN 1.01
#define LATEST_SAMPLES 3	/* so that a block in flight is no rise */
#define WIDEST_FLAT_MARGIN 0.33 /* an estimate that is any rougher could hide a leak */
#define LARGE_STACK_SHARE 1000
#define MAX_REPLACERS 64
#define SIZE_CLASS_BYTES 16

/* A stack's live bytes at the last points of the timeline, and now. */
struct series {
	double bytes[TIMELINE_POINTS + 1];
	double seconds[TIMELINE_POINTS + 1];
	size_t count;
};

/* What has happened to a view since TIMELINE_MARK. */
struct evidence {
	const struct image_snapshot *image;
	enum view_kind view;
	uint64_t until;
	uint32_t point_count;  /* up to then */
	double vacancies;      /* that would have come, at the pace of the slowest third */
	double unbacked_bytes; /* what the heap seems to have gained, and the process has not */
	double unmapped_bytes; /* of the mappings older than the trace */
	const struct row *replacers[MAX_REPLACERS];
	size_t replacer_count;
};

const char *verdict_key(enum verdict verdict)
{
	static const char *const keys[] = { "too_early", "flat", "growing" };

	return keys[verdict];
}

static struct series last_share(const struct evidence *evidence, const struct row *row,
				unsigned share)
{
	const struct timeline *timeline = &evidence->image->timeline;
	const uint32_t count = evidence->point_count;
	struct series series = { .count = 0 };

	for (uint32_t i = count - 1 - count / share; i < count; i++) {
		series.bytes[series.count] = row->history->live_bytes[i];
		series.seconds[series.count++] = in_seconds(i * timeline->step);
	}
	series.bytes[series.count] = (float)row->held_bytes;
	series.seconds[series.count++] = in_seconds(evidence->until - timeline->start);
	return series;
}

static double lowest(const struct series *series, size_t first, size_t end)
{
	double bytes = INFINITY;

	while (first < end)
		bytes = fmin(bytes, series->bytes[first++]);
	return bytes;
}

static double highest(const struct series *series, size_t first, size_t end)
{
	double bytes = 0;

	while (first < end)
		bytes = fmax(bytes, series->bytes[first++]);
	return bytes;
}

/* Going by the floor of each third sees a leak under whatever comes and goes. */
static bool rises(const struct series *series)
{
	size_t count = series->count, third = count / 3;
	double middle = lowest(series, third, count - third);
	double last = lowest(series, count - third, count);

	return lowest(series, 0, third) < middle && middle < last &&
	       highest(series, 0, third) < last && last * FLAT_WITHIN < series->bytes[count - 1];
}

static bool never_falls(const struct series *series)
{
	for (size_t i = 1; i < series->count; i++)
		if (series->bytes[i] < series->bytes[i - 1])
			return false;
	return true;
}

/* By least squares, in bytes a second. */
static double slope(const struct series *series)
{
	double mean = 0, spread = 0, together = 0;

	for (size_t i = 0; i < series->count; i++)
		mean += series->seconds[i] / (double)series->count;
	for (size_t i = 0; i < series->count; i++) {
		spread += pow(series->seconds[i] - mean, 2);
		together += (series->seconds[i] - mean) * (series->bytes[i] - series->bytes[0]);
	}
	return spread > 0 ? together / spread : 0;
}

/* From the floor of the first third to that of the last, which no spike moves. */
static double floor_slope(const struct series *series)
{
	size_t count = series->count, third = count / 3;

	return (lowest(series, count - third, count) - lowest(series, 0, third)) /
	       (series->seconds[count - third] - series->seconds[0]);
}

static double gained(const struct row *row)
{
	return (double)row->held_bytes - row->history->live_bytes[TIMELINE_MARK];
}

static double inherited(const struct row *row)
{
	return fmax((double)row->inherited_bytes - row->history->inherited_bytes[0], 0);
}

static double block_size(const struct row *row)
{
	return (double)row->cost.total_bytes / (double)MAX(row->cost.total_count, 1);
}

static bool is_replacing(const struct row *row)
{
	return gained(row) > 0 && inherited(row) > gained(row) / 2;
}

/* Of two stacks with blocks of one size, either may get the places that the other frees. */
static bool may_be_confused(const struct evidence *evidence, const struct row *row)
{
	for (size_t i = 0; i < evidence->replacer_count; i++) {
		const struct row *other = evidence->replacers[i];

		if (fabs(block_size(other) - block_size(row)) < SIZE_CLASS_BYTES &&
		    inherited(other) > gained(row) / 2)
			return true;
	}
	return false;
}

static bool may_be_replacing(const struct evidence *evidence, const struct row *row)
{
	const struct image_facts *facts = &evidence->image->facts;
	double own = gained(row) - inherited(row);

	if (evidence->view == VIEW_PAGES)
		return evidence->unmapped_bytes > own / 2;
	if (!has_older_blocks(facts))
		return false;
	if (is_replacing(row) || may_be_confused(evidence, row))
		return true;
	if (facts->sees_every_block && evidence->vacancies < own / block_size(row) / 2)
		return false;
	return evidence->unbacked_bytes > own * 3 / 4;
}

static bool is_level(const struct row *row, const struct series *half)
{
	double ceiling = highest(half, 0, half->count / 2) * FLAT_WITHIN;

	if ((double)margin_of_error(row->cost.live_variance) >
	    WIDEST_FLAT_MARGIN * (double)row->held_bytes)
		return false;
	if (row->cost.live_count == row->cost.total_count)
		return (double)row->held_bytes <= ceiling;
	return lowest(half, half->count - LATEST_SAMPLES, half->count) <= ceiling;
}

/* Two estimates of the same amount differ, unless the later only adds samples to the earlier. */
static bool is_beyond_error(const struct row *row, const struct series *series)
{
	return row->cost.live_count == row->cost.total_count ||
	       series->bytes[series->count - 1] - series->bytes[0] >
		       (double)margin_of_error(2 * row->cost.live_variance);
}

/* What a collector frees from time to time rises too, but to where it has been before. */
static bool is_at_new_high(const struct evidence *evidence, const struct row *row,
			   const struct series *series)
{
	size_t third = series->count / 3;
	double before = 0;

	for (size_t i = TIMELINE_MARK; i + third <= evidence->point_count; i++)
		before = fmax(before, row->history->live_bytes[i]);
	return highest(series, series->count - third, series->count) > before * FLAT_WITHIN;
}

static bool grows(const struct evidence *evidence, const struct row *row,
		  const struct series *series)
{
	return rises(series) && is_beyond_error(row, series) &&
	       is_at_new_high(evidence, row, series);
}

static struct trend trend_of(const struct evidence *evidence, const struct row *row)
{
	struct series half = last_share(evidence, row, 2), quarter = last_share(evidence, row, 4);
	bool steady = grows(evidence, row, &half);
	bool lately = never_falls(&quarter) && grows(evidence, row, &quarter);
	struct trend trend = { .rate = steady	? slope(&half)
				       : lately ? slope(&quarter)
						: floor_slope(&half) };

	if (trend.rate > 0 && gained(row) > 0)
		trend.rate *= fmax(1 - inherited(row) / gained(row), 0);
	if (steady || lately) {
		trend.replacing = may_be_replacing(evidence, row);
		trend.verdict = trend.replacing ? VERDICT_TOO_EARLY : VERDICT_GROWING;
	} else if (is_level(row, &half)) {
		trend.verdict = VERDICT_FLAT;
	}
	return trend;
}

/* A cache frees older blocks all along. A runtime that is settling down does so in bursts. */
static double steady_vacancies(const struct timeline *timeline)
{
	const struct point *points = timeline->points;
	uint32_t third = (timeline->count - MIN(timeline->count, TIMELINE_MARK + 1)) / 3;
	double least = INFINITY;

	for (uint32_t i = TIMELINE_MARK; i < TIMELINE_MARK + 3 * third; i += third)
		least = fmin(least,
			     (double)points[i + third].vacancies - (double)points[i].vacancies);
	return 3 * least;
}

static void gather_evidence(struct evidence *evidence, const struct view_snapshot *view)
{
	const struct point *then = &evidence->image->timeline.points[TIMELINE_MARK];
	const struct point *now = &evidence->image->now;
	/* Blocks that are never touched show in the one, and arenas that grow in the other. */
	double mapped = (double)now->live_bytes[VIEW_PAGES] - (double)then->live_bytes[VIEW_PAGES];
	double resident = (double)now->rss_bytes - (double)then->rss_bytes;

	evidence->unmapped_bytes = (double)then->older_bytes - (double)now->older_bytes;
	evidence->vacancies = steady_vacancies(&evidence->image->timeline);
	evidence->unbacked_bytes = -fmax(fmax(mapped, resident), 0);
	for_each_row(row, view) {
		if (!row->history)
			continue;
		evidence->unbacked_bytes += gained(row) - inherited(row);
		if (is_replacing(row) && evidence->replacer_count < MAX_REPLACERS)
			evidence->replacers[evidence->replacer_count++] = row;
	}
}

static bool is_large(const struct view_snapshot *view, const struct row *row)
{
	return MAX(row->held_bytes, row->cost.peak_bytes) >=
	       MAX(view->cost.peak_bytes / LARGE_STACK_SHARE, 1);
}

static void judge_view(struct evidence *evidence, struct view_snapshot *view)
{
	uint64_t from = evidence->image->facts.traced_from[evidence->view];
	const struct timeline *timeline = &evidence->image->timeline;

	evidence->point_count = timeline->count;
	while (evidence->point_count &&
	       timeline_time(timeline, evidence->point_count - 1) > evidence->until)
		evidence->point_count--;

	/* A view that began late would seem to rise from nothing, and one that ended early to level
	 * off. */
	bool in_time = evidence->until >= from + MIN_JUDGED_TIME &&
		       from <= timeline_time(timeline, TIMELINE_MARK) &&
		       evidence->point_count >= TIMELINE_POINTS / 2;

	gather_evidence(evidence, view);
	for_each_row(row, view) {
		if (in_time && row->history)
			row->trend = trend_of(evidence, row);
		else if (in_time && row->cost.live_count * 2 <= row->cost.total_count &&
			 row->cost.live_count <= 1)
			row->trend.verdict = VERDICT_FLAT;
		view->rate += row->trend.rate;
	}
	for_each_row(row, view) {
		if (!is_large(view, row) && row->trend.verdict != VERDICT_GROWING) {
			free(row->history);
			row->history = NULL;
		}
	}
}

bool view_is_moving(const struct snapshot *snapshot, const struct image_snapshot *image,
		    enum view_kind kind)
{
	const struct view_snapshot *view = &image->views[kind];
	double change = fabs(view->rate) * in_seconds(image_duration(snapshot, image)) / 2;

	for_each_row(row, view)
		if (row->trend.verdict == VERDICT_GROWING)
			change = INFINITY;
	return fabs(view->rate) >= 1 && change >= (FLAT_WITHIN - 1) * (double)view->cost.live_bytes;
}

void snapshot_judge(struct snapshot *snapshot)
{
	for_each_image(image, snapshot) {
		for (enum view_kind view = 0; view < VIEW_COUNT; view++) {
			struct evidence evidence = {
				.image = image,
				.view = view,
				.until = image_traced_until(snapshot, image, view),
			};

			judge_view(&evidence, &image->views[view]);
		}
	}
}
