#include "user/profile/trend.h"

#include "user/base/clock.h"
#include "user/profile/turnover.h"

#include <math.h>

#define MIN_JUDGED_TIME (2 * SECOND)
#define MIN_JUDGED_POINTS 8
#define LARGE_STACK_SHARE 1000

/* False if the view has been traced too briefly to be judged. */
static bool find_period(const struct snapshot *snapshot, const struct image_snapshot *image,
			enum view_kind view, struct period *period)
{
	const struct timeline *timeline = &image->timeline;
	uint64_t from = image->facts.traced_from[view];
	uint64_t until = image_traced_until(snapshot, image, view);
	uint32_t point = 0;

	while (point + 1 < timeline->count && timeline_time(timeline, point + 1) <= from)
		point++;

	uint64_t start = timeline_time(timeline, point);

	*period = (struct period){ view, image->facts.from_start, .first_point = point };
	for (; point < timeline->count && timeline_time(timeline, point) <= until; point++)
		period->seconds[period->count++] =
			in_seconds(timeline_time(timeline, point) - start);
	period->seconds[period->count++] = in_seconds(until - MIN(until, start));
	return until >= from + MIN_JUDGED_TIME && period->count > MIN_JUDGED_POINTS;
}

static struct trend own_trend(const struct period *period, const struct row *row)
{
	/* It has held nothing at any point, or too little for its history to be kept. */
	if (!row->history) {
		bool is_passing = row->cost.live_count <= MIN(row->cost.total_count / 2, 1);

		return (struct trend){ .verdict = is_passing ? VERDICT_FLAT : VERDICT_TOO_EARLY };
	}

	struct curve curve = curve_of(period, row);

	return (struct trend){ .verdict = curve.verdict, .rate = curve.rate };
}

/* Memory that is reserved once and then touched bit by bit grows without any call. */
static void add_resident_rate(const struct period *period, const struct view_snapshot *view,
			      struct row *row, double process_rate)
{
	struct trend *trend = &row->trend;
	double filling = row->history ? curve_filling_rate(period, row) : 0;

	trend->resident_rate = trend->rate * row_resident_share(view, row);
	if (filling > 0 && (is_lone_block(period, row) || process_rate > filling / 2)) {
		trend->verdict = VERDICT_GROWING;
		trend->replacing = false;
		trend->resident_rate = filling;
		/* A buffer that is replaced whenever it is full must keep up with its filling,
		 * though its size stands still between two doublings. */
		if (is_lone_block(period, row) && row->cost.total_count > 1)
			trend->rate = filling;
	}
}

/* The rates are rounded here, so that the view's is their exact sum in every format. */
static void judge_view(const struct period *period, struct image_snapshot *image)
{
	struct view_snapshot *view = &image->views[period->view];
	double process_rate = process_growth_rate(period, image);

	view->has_resident_rates = image_knows_residency(image);
	for_each_row(row, view)
		row->trend = own_trend(period, row);
	turnover_discount(period, image);
	for_each_row(row, view) {
		struct trend *trend = &row->trend;

		if (view->has_resident_rates)
			add_resident_rate(period, view, row, process_rate);
		trend->rate = trend->verdict == VERDICT_GROWING && trend->rate < 1
				      ? ceil(trend->rate)
				      : round(trend->rate);
		trend->resident_rate = round(trend->resident_rate);
		view->rate += trend->rate;
		view->resident_rate += trend->resident_rate;
	}
}

static void drop_small_histories(struct view_snapshot *view)
{
	for_each_row(row, view) {
		if (MAX(row->held_bytes, row->cost.peak_bytes) <
			    MAX(view->cost.peak_bytes / LARGE_STACK_SHARE, 1) &&
		    row->trend.verdict != VERDICT_GROWING) {
			free(row->history);
			row->history = NULL;
		}
	}
}

void snapshot_judge(struct snapshot *snapshot)
{
	static const enum view_kind order[] = { VIEW_PAGES, VIEW_HEAP };

	for_each_image(image, snapshot) {
		for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
			struct period period;

			if (find_period(snapshot, image, order[i], &period))
				judge_view(&period, image);
			drop_small_histories(&image->views[order[i]]);
		}
	}
}
