#include "user/profile/curve.h"

#include "user/base/clock.h"

#include <math.h>

#define FLAT_WITHIN 1.01
#define LATEST_POINTS 3 /* so that a block in flight is no rise */

/* A rise of fewer blocks or samples than this may be chance. */
#define MIN_RISE_COUNT 5
/* With fewer samples than this, a leak could well have gone half of the run without a new one. */
#define MIN_LEVEL_SAMPLES 7
/* An estimate from fewer samples than this is rough: its error is over a third. */
#define ROUGH_SAMPLES 35

/* This share of what a stack holds is too little to be a cache's turnover. */
#define FEW_RELEASES 0.1

/* Less than this may be an error of the estimate. A lone block needs none, but less than a quarter
 * of this may still be the first use of a few pages. */
#define MIN_FILLING_BYTES (256 * KIB)

/* Containers grow by at least this factor when they are full. */
#define MIN_WIDENING 1.2

/* In standard deviations of a level that changes only by chance. */
#define RISE_DEVIATIONS 4
#define LEVEL_DEVIATIONS 2

/* The stretches of a run in which a rise is looked for, each cut into three parts. The first that
 * has one gives the rate. */
static const double windows[][4] = {
	{ 1 / 2., 2 / 3., 5 / 6., 1 },
	{ 3 / 4., 5 / 6., 11 / 12., 1 }, /* for a leak that began late */
	{ 1 / 24., 1 / 3., 2 / 3., 1 },	 /* for one that comes in a few batches */
	{ 1 / 8., 1 / 4., 1 / 2., 1 },	 /* for a buffer that doubles */
};

static size_t index_at(size_t count, double fraction)
{
	return (size_t)lround(fraction * (double)(count - 1));
}

size_t period_index(const struct period *period, double fraction)
{
	return index_at(period->count, fraction);
}

const struct point *period_point(const struct period *period, const struct image_snapshot *image,
				 size_t index)
{
	size_t point = period->first_point + index;

	/* If the view's tracing has ended early, the point that follows stands for its end. */
	return point < image->timeline.count ? &image->timeline.points[point] : &image->now;
}

void series_keep_floor(struct series *series, size_t count)
{
	for (size_t i = count - 1; i--;)
		series->at[i] = fmin(series->at[i], series->at[i + 1]);
}

static double lowest(const struct series *series, size_t first, size_t end)
{
	double bytes = INFINITY;

	while (first < end)
		bytes = fmin(bytes, series->at[first++]);
	return bytes;
}

double series_highest(const struct series *series, size_t first, size_t end)
{
	double bytes = 0;

	while (first < end)
		bytes = fmax(bytes, series->at[first++]);
	return bytes;
}

static bool never_falls(const struct series *series, size_t first, size_t end)
{
	while (++first < end)
		if (series->at[first] < series->at[first - 1])
			return false;
	return true;
}

/* By least squares, in bytes a second. */
static double slope(const struct period *period, const struct series *series, size_t first,
		    size_t end)
{
	double mean = 0, spread = 0, together = 0;

	for (size_t i = first; i < end; i++)
		mean += period->seconds[i] / (double)(end - first);
	for (size_t i = first; i < end; i++) {
		double offset = period->seconds[i] - mean;

		spread += offset * offset;
		together += offset * (series->at[i] - series->at[first]);
	}
	return spread > 0 ? together / spread : 0;
}

double series_unevenness(const struct period *period, const struct series *series, size_t first)
{
	const double count = (double)(period->count - first);
	const double pace = slope(period, series, first, period->count);
	double sum = 0, squares = 0;

	for (size_t i = first; i < period->count; i++) {
		double off = series->at[i] - series->at[first] -
			     pace * (period->seconds[i] - period->seconds[first]);

		sum += off;
		squares += off * off;
	}
	return sqrt(fmax(squares - sum * sum / count, 0) / (count - 2));
}

/* Whether the series has stood still for over twice as long as it ever did between two rises. */
static bool has_stopped(const struct series *series, size_t first, size_t end)
{
	size_t last_rise = 0, longest_pause = 0;

	for (size_t i = first + 1; i < end; i++) {
		if (series->at[i] <= series->at[i - 1])
			continue;
		longest_pause = MAX(longest_pause, last_rise ? i - last_rise : 0);
		last_rise = i;
	}
	return end - 1 - last_rise > 2 * longest_pause;
}

/* Whether the first COUNT values, which never fall, rise through each part of WINDOW and go on
 * doing so. A part must have a third of its due share of the rise, and the last part half of it. */
static bool keeps_rising(const struct period *period, const struct series *series, size_t count,
			 const double window[4])
{
	const double *seconds = period->seconds;
	size_t first = index_at(count, window[0]), last = count - 1;
	double pace = (series->at[last] - series->at[first]) / (seconds[last] - seconds[first]);

	for (int part = 0; part < 3; part++) {
		size_t from = index_at(count, window[part]), to = index_at(count, window[part + 1]);
		double due = pace * (seconds[to] - seconds[from]);

		if (!(series->at[to] - series->at[from] > due / (part == 2 ? 2 : 3)))
			return false;
	}
	return !has_stopped(series, first, count);
}

/* The intermediate results for one stack. */
struct study {
	const struct period *period;
	const struct row *row;
	struct curve curve;
	struct series live, overdue;
	double held, released, longest_life;
	size_t overdue_count; /* of entries that are long enough ago to tell; 0 if too few are */
};

static double mean_size(const struct cost *cost)
{
	return (double)cost->total_bytes / (double)MAX(cost->total_count, 1);
}

static void measure_blocks(struct study *study)
{
	const struct cost *cost = &study->row->cost;
	bool has_live = cost->live_count && cost->live_bytes;

	study->curve.block_bytes = has_live ? (double)cost->live_bytes / (double)cost->live_count
					    : fmax(mean_size(cost), 1);
	study->curve.sample_bytes =
		has_live ? fmax(cost->live_variance, 0) / (double)cost->live_bytes
			 : cost->total_variance / (double)MAX(cost->total_bytes, 1);
	study->released = (double)cost->total_bytes - study->held;
	study->longest_life = study->row->history->longest_life;
	if (cost->temporary_count)
		study->longest_life = fmax(study->longest_life, in_seconds(TEMPORARY_LIFE));
}

/* Each entry has the live bytes that were allocated by then. The latest blocks may yet be released,
 * so for those entries the series is carried on at the pace that it had. */
static void find_overdue(struct study *study)
{
	const struct period *period = study->period;
	const double *seconds = period->seconds;
	const uint32_t *born = study->row->history->born_bytes;
	const size_t last = period->count - 1;
	double *bytes = study->overdue.at;
	uint32_t sum = 0;
	size_t count = 0;

	if (period->view != VIEW_HEAP)
		return;
	for (uint32_t i = 0; i < period->first_point; i++)
		sum += born[i];
	for (; count <= last && seconds[count] + 2 * study->longest_life <= seconds[last];
	     count++) {
		sum += count < last ? born[period->first_point + count] : 0;
		/* A history that began late has taken earlier blocks for later ones. */
		bytes[count] = study->held > MAX_AGED_BYTES ? study->curve.floor.at[count]
			       : count == last		    ? study->held
							    : MAX((int32_t)sum, 0);
	}
	if (count <= period->count / 2 ||
	    (study->held > MAX_AGED_BYTES && study->longest_life > seconds[1]))
		return;

	double pace =
		(bytes[count - 1] - bytes[count / 2]) / (seconds[count - 1] - seconds[count / 2]);

	for (size_t i = count; i < period->count; i++)
		bytes[i] = bytes[count - 1] + pace * (seconds[i] - seconds[count - 1]);
	study->overdue_count = count;
}

/* How far a level of BYTES moves by chance, if all of its blocks come and go at random. */
static double deviation(const struct study *study, double bytes)
{
	return sqrt(2 * bytes * (study->curve.block_bytes + study->curve.sample_bytes));
}

static bool overdue_rises(const struct study *study, const double window[4])
{
	const struct curve *curve = &study->curve;
	size_t count = study->overdue_count;

	if (!count || !keeps_rising(study->period, &study->overdue, count, window))
		return false;

	double rise = study->overdue.at[count - 1] - study->overdue.at[index_at(count, window[0])];

	/* An exact figure that has gone up by a quarter needs no more than its three rises. */
	return rise >= (MIN_RISE_COUNT - 0.5) * (curve->block_bytes + curve->sample_bytes) ||
	       (curve->sample_bytes < curve->block_bytes && rise >= study->held / 4);
}

/* What a collector frees from time to time rises too, but to where it has been before. */
static bool is_at_new_high(const struct study *study, double since)
{
	size_t count = study->period->count, first = index_at(count, since);

	return series_highest(&study->live, first + 1, count) >
	       series_highest(&study->live, index_at(count, 1 / 8.), first + 1);
}

/* Whether the stack keeps the same few blocks, and replaces them by ever larger ones. Such a stack
 * has no level to move about by chance, and neither has one that only ever maps more. */
static bool only_swells(const struct study *study, size_t first)
{
	const struct period *period = study->period;
	const struct row *row = study->row;
	size_t half = period->first_point + period_index(period, 1 / 2.);

	if (period->view == VIEW_PAGES)
		return never_falls(&study->live, first, period->count);
	return never_falls(&study->live, 0, period->count) &&
	       row->history->live_count[half] == (float)row->held_count &&
	       row->cost.total_count >= 3 * row->held_count &&
	       study->curve.block_bytes > mean_size(&row->cost);
}

/* Whether the stack has held clearly more since entry FIRST than it ever had by then. A saw that is
 * nearly in step with the points seems to rise slowly, but only up to its peak. */
static bool passes_peak(const struct study *study, size_t first, double rise)
{
	const struct period *period = study->period;
	size_t mark = (period->first_point + first) / POINTS_PER_MARK;

	return series_highest(&study->live, first, period->count) >
	       study->row->history->peak_bytes[mark] + rise / 4;
}

/* For a floor that rises steadily through WINDOW to a new high: whether that is beyond chance. */
static bool floor_rises(const struct study *study, const double window[4])
{
	const struct period *period = study->period;
	const size_t count = period->count, first = index_at(count, window[0]);
	const size_t second = index_at(count, window[1]);
	const double *seconds = period->seconds;

	if (only_swells(study, first))
		return true;

	double from = series_highest(&study->live, first, second);
	double to = study->curve.floor.at[count - 2];

	/* In less time than its blocks live, a rise may be one tooth of a saw, or a cache that has
	 * just become full. */
	return fmin(seconds[first], seconds[count - 1] - seconds[first]) >
		       2 * study->longest_life &&
	       to - from > RISE_DEVIATIONS * deviation(study, (from + to) / 2) &&
	       passes_peak(study, second, to - from);
}

/* Whether the stack has risen beyond all that it held by entry FIRST, by so many DEVIATIONS. Only
 * the blocks that have come or gone can have moved it by chance. */
static bool has_risen_since(const struct study *study, size_t first, double deviations)
{
	const size_t count = study->period->count;
	double from = series_highest(&study->live, 0, first + 1);
	double rise = study->curve.floor.at[count - 2] - from;

	return rise > 0 && passes_peak(study, first, rise) &&
	       rise > deviations * deviation(study, rise / 2 + fmin(from, study->released));
}

static bool resizes_gain(const struct resizes *resizes)
{
	return resizes->bytes > RISE_DEVIATIONS * sqrt(resizes->squares);
}

/* Whether most of what the stack releases is blocks that it resizes to no larger a size. Its rise
 * may then be only that it takes over, by realloc, blocks that another stack allocated. */
static bool resizes_without_gain(const struct row *row)
{
	const struct resizes *resizes = &row->history->resizes;

	return 2 * resizes->own_count > row->cost.total_count - row->held_count &&
	       !resizes_gain(resizes);
}

/* A backlog releases blocks that are nearly as old as the run, and so does a leak that frees one at
 * random now and then. Unlike a cache, they go on rising once they have begun to release. */
static bool outpaces_releases(const struct study *study, const double window[4])
{
	const struct period *period = study->period;
	const size_t count = period->count, release = study->row->history->first_release;
	size_t first = index_at(count, window[0]);

	if (release <= period->first_point || resizes_without_gain(study->row))
		return false;
	if (study->released > study->held * FEW_RELEASES)
		first = MAX(first, release - period->first_point);
	return first <= index_at(count, 3 / 4.) && has_risen_since(study, first, RISE_DEVIATIONS) &&
	       has_risen_since(study, MAX(first, index_at(count, 1 / 2.)), LEVEL_DEVIATIONS);
}

/* How fast a stack grows whose blocks are older ones that realloc has resized, and that it goes on
 * resizing; or 0. An older block is taken to have gained as much as the others do on average. */
static double resizing_rate(const struct study *study)
{
	const struct row *row = study->row;
	const struct resizes *resizes = &row->history->resizes;
	const double calls = (double)(resizes->count + resizes->older_count);
	const double held = (double)row->held_count,
		     seconds = study->period->seconds[study->period->count - 1];

	if (fabs((double)resizes->older_count - held) > held * FEW_RELEASES ||
	    (double)row->cost.total_count - calls > held * FEW_RELEASES || !resizes_gain(resizes))
		return 0;
	return resizes->bytes / (double)resizes->count * calls / seconds;
}

static bool find_rise(struct study *study)
{
	const double resizing = resizing_rate(study);

	for (size_t i = 0; i < ARRAY_SIZE(windows); i++) {
		bool by_age = overdue_rises(study, windows[i]);
		size_t count = by_age ? study->overdue_count : study->period->count;
		bool is_steady = !by_age && keeps_rising(study->period, &study->curve.floor, count,
							 windows[i]);
		bool is_highest = is_steady && is_at_new_high(study, windows[i][2]);
		bool by_floor = is_highest && floor_rises(study, windows[i]);

		if (!by_age && !by_floor && !(is_highest && outpaces_releases(study, windows[i])) &&
		    !(is_steady && resizing > 0))
			continue;
		study->curve.has_turned_over =
			by_floor && study->period->view == VIEW_HEAP &&
			study->overdue.at[study->period->count - 1] < study->held / 2;
		study->curve.kept = by_age ? study->overdue : study->curve.floor;
		study->curve.rate = slope(study->period, &study->curve.kept,
					  index_at(count, windows[i][0]), count);
		study->curve.is_resized = resizing > 0;
		if (resizing > 0)
			study->curve.rate = fmin(study->curve.rate, resizing);
		return true;
	}
	return false;
}

static bool has_fewer_samples(const struct study *study, double count)
{
	return study->held < count * study->curve.sample_bytes;
}

static bool is_level(const struct study *study)
{
	const struct curve *curve = &study->curve;
	size_t count = study->period->count, half = index_at(count, 1 / 2.);
	double kept = curve->kept.at[count - 1];
	double released = study->released;
	double ceiling =
		series_highest(&study->live, half, index_at(count, 3 / 4.) + 1) * FLAT_WITHIN;
	bool turns_over = released > 2 * study->held && !(study->overdue_count && kept > 0) &&
			  released > MIN_LEVEL_SAMPLES * curve->sample_bytes;

	if (study->overdue_count && kept > curve->kept.at[half] * FLAT_WITHIN &&
	    kept - curve->kept.at[half] > study->held * (FLAT_WITHIN - 1))
		return false;
	if (has_fewer_samples(study, MIN_LEVEL_SAMPLES) && !turns_over)
		return false;
	if (turns_over && study->curve.sample_bytes > 0)
		ceiling += LEVEL_DEVIATIONS * deviation(study, study->held);
	return (released > 0 ? lowest(&study->live, count - LATEST_POINTS, count) : study->held) <=
	       ceiling;
}

static double falling_rate(const struct study *study)
{
	const struct series *live = &study->live;
	size_t count = study->period->count, first = index_at(count, 1 / 2.);
	size_t second = index_at(count, 2 / 3.), third = index_at(count, 5 / 6.);
	double last = series_highest(live, third, count);
	double fall = lowest(live, first, second) - last;
	bool only_falls = true;

	for (size_t i = first + 1; i < count; i++)
		only_falls &= live->at[i] <= live->at[i - 1];
	if (last >= series_highest(live, second, third) ||
	    fall <= (only_falls ? 0 : RISE_DEVIATIONS * deviation(study, last + fall / 2)))
		return 0;
	return slope(study->period, live, first, count);
}

/* A rough estimate needs all the samples that it can get. */
static double unsettled_rate(const struct study *study)
{
	const struct period *period = study->period;
	size_t last = (study->overdue_count ?: period->count) - 1;
	size_t first = index_at(last + 1, !has_fewer_samples(study, ROUGH_SAMPLES) ? 1 / 2.
					  : period->from_start			   ? 1 / 4.
										   : 0);

	return (study->curve.kept.at[last] - study->curve.kept.at[first]) /
	       (period->seconds[last] - period->seconds[first]);
}

static struct series live_series(const struct period *period, const struct row *row)
{
	struct series live;

	for (size_t i = 0; i + 1 < period->count; i++)
		live.at[i] = row->history->live_bytes[period->first_point + i];
	live.at[period->count - 1] = (float)row->held_bytes;
	return live;
}

struct curve curve_of(const struct period *period, const struct row *row)
{
	struct study study = { period, row, .held = (double)row->held_bytes };
	struct curve *curve = &study.curve;

	curve->floor = study.live = live_series(period, row);
	series_keep_floor(&curve->floor, period->count);
	measure_blocks(&study);
	find_overdue(&study);
	curve->keeps_a_few = study.overdue_count && (double)row->cost.total_bytes > 2 * study.held;
	if (find_rise(&study)) {
		curve->verdict = VERDICT_GROWING;
		return *curve;
	}
	if (study.overdue_count)
		curve->kept = study.overdue;
	else if (is_at_new_high(&study, 1 / 4.))
		curve->kept = curve->floor;
	curve->verdict = is_level(&study) ? VERDICT_FLAT : VERDICT_TOO_EARLY;
	curve->rate =
		curve->verdict == VERDICT_FLAT ? falling_rate(&study) : unsettled_rate(&study);
	return *curve;
}

/* Resident bytes are kept for only a few points, so those between are put on straight lines. */
static struct series resident_series(const struct period *period, const struct row *row)
{
	const size_t last = period->first_point + period->count - 1;
	const float *marks = row->history->resident_bytes;
	const double now = (double)(row->resident_bytes + row->swapped_bytes);
	struct series series;

	for (size_t i = 0; i + 1 < period->count; i++) {
		size_t point = period->first_point + i, mark = point / POINTS_PER_MARK;
		size_t from = mark * POINTS_PER_MARK, to = MIN(from + POINTS_PER_MARK, last);
		double next = to < last ? marks[mark + 1] : now;

		series.at[i] = marks[mark] +
			       (next - marks[mark]) * (double)(point - from) / (double)(to - from);
	}
	series.at[period->count - 1] = now;
	return series;
}

/* How far the live bytes have moved since entry FIRST. It does not count if the same blocks only
 * got larger, even if a point has caught one of them beside its successor. */
static double swing_since(const struct period *period, const struct row *row, size_t first)
{
	struct series live = live_series(period, row);
	double before = 0;
	bool only_widens = period->view == VIEW_HEAP;

	for (size_t i = first; i < period->count; i++) {
		float held = (float)row->held_count;
		float count = i + 1 < period->count
				      ? row->history->live_count[period->first_point + i]
				      : held;

		if (count == held + 1)
			continue;
		only_widens &= count == held &&
			       (live.at[i] == before || live.at[i] >= before * MIN_WIDENING);
		before = live.at[i];
	}
	return only_widens ? 0
			   : series_highest(&live, first, period->count) -
				     lowest(&live, first, period->count);
}

/* Whether a whole stretch between two resident figures lies after entry FIRST, and the row had its
 * blocks when the figure before was taken. If not, their arrival would pass for a steady rise. */
static bool was_held_before(const struct period *period, const struct row *row, size_t first)
{
	size_t mark = (period->first_point + first) / POINTS_PER_MARK;

	return row->history->resident_bytes[mark] > 0 &&
	       (mark + 1) * POINTS_PER_MARK + 1 < period->first_point + period->count - 1;
}

double curve_filling_rate(const struct period *period, const struct row *row)
{
	struct series resident = resident_series(period, row);
	const size_t count = period->count;
	const bool is_lone = is_lone_block(period, row);

	series_keep_floor(&resident, count);
	/* The second window is for a buffer that was first seen late, when it doubled. */
	for (size_t i = 0; i < 2; i++) {
		size_t first = index_at(count, windows[i][0]);
		double least = fmax(4 * swing_since(period, row, first),
				    is_lone ? MIN_FILLING_BYTES / 4 : MIN_FILLING_BYTES);

		if (keeps_rising(period, &resident, count, windows[i]) &&
		    resident.at[count - 1] - resident.at[first] >= least &&
		    (!i || was_held_before(period, row, first)))
			return slope(period, &resident, first, count);
	}
	return 0;
}
