#include "user/profile/row.h"

#include <math.h>

#define SORT_KEY_TYPE(name, word, unit) [name] = { word, unit },
const struct sort_key_type sort_keys[SORT_KEY_COUNT] = { SORT_KEYS(SORT_KEY_TYPE) };

void row_deinit(struct row *row)
{
	trace_release(row->trace);
	free(row->history);
	free(row->base);
}

/* A sum is a pool's if all of its stacks are, or all of those that grow. */
static void add_pool(struct row *sum, const struct row *part)
{
	bool sum_grows = sum->trend.verdict == VERDICT_GROWING;
	bool part_grows = part->trend.verdict == VERDICT_GROWING;

	if (!sum->cost.total_count || (part_grows && !sum_grows))
		sum->pool = part->pool;
	else if (part_grows == sum_grows && !part->pool)
		sum->pool = NULL;
}

void row_add(struct row *sum, const struct row *part)
{
	add_pool(sum, part);
	/* One stack that grows makes the sum grow, and one that is too early makes it too early. */
	if (!sum->cost.total_count || part->trend.verdict == VERDICT_GROWING ||
	    (sum->trend.verdict == VERDICT_FLAT && part->history))
		sum->trend.verdict = part->trend.verdict;
	sum->trend.replacing = (sum->trend.replacing || part->trend.replacing) &&
			       sum->trend.verdict != VERDICT_GROWING;
	sum->trend.rate += part->trend.rate;
	sum->trend.resident_rate += part->trend.resident_rate;
	cost_add(&sum->cost, &part->cost);
	sum->held_bytes += part->held_bytes;
	sum->held_count += part->held_count;
	sum->reuse_count += part->reuse_count;
	sum->resident_bytes += part->resident_bytes;
	sum->swapped_bytes += part->swapped_bytes;
	if (part->history && !sum->history)
		sum->history = NEW(struct history);
	if (part->history)
		history_add(sum->history, part->history);
	if (part->base && !sum->base)
		sum->base = NEW(struct cost);
	if (part->base)
		cost_add(sum->base, part->base);
}

static int64_t cost_by(const struct cost *cost, enum sort_key sort)
{
	const uint64_t figures[SORT_KEY_COUNT] = {
		[SORT_LIVE] = cost->live_bytes,		  [SORT_COUNT] = cost->live_count,
		[SORT_TOTAL] = cost->total_bytes,	  [SORT_PEAK] = cost->peak_bytes,
		[SORT_TEMPORARY] = cost->temporary_count, [SORT_TIME] = cost->time_samples,
	};

	return (int64_t)MIN(figures[sort], INT64_MAX);
}

int64_t row_value_before(const struct row *row, enum sort_key sort)
{
	return row->base ? cost_by(row->base, sort) : 0;
}

int64_t row_value_after(const struct row *row, enum sort_key sort)
{
	if (sort == SORT_RESIDENT)
		return (int64_t)MIN(row->resident_bytes, INT64_MAX);
	if (sort == SORT_GROWTH)
		return row->trend.verdict == VERDICT_FLAT
			       ? 0
			       : (int64_t)fmin(ceil(fmax(row->trend.rate, 0)), MAX_FIGURE);
	return cost_by(&row->cost, sort);
}

int64_t row_value(const struct row *row, enum sort_key sort)
{
	return row_value_after(row, sort) - row_value_before(row, sort);
}

const char *const verdict_keys[] = { "too_early", "flat", "growing" };
