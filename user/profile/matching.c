#include "user/profile/matching.h"

#include <math.h>

#define FITTING_PASSES 3
/* Only so many of the largest stacks take part in the fit, and fewer are tested by it. */
#define MAX_FITTED 256
#define MAX_MATCHED 32

#define SWAP_FACTOR 6

/* In standard deviations. */
#define FIT_DEVIATIONS 5
#define COUNT_DEVIATIONS 3.5

static double count_at(const struct period *period, const struct row *row, size_t index)
{
	bool is_heap = period->view == VIEW_HEAP;

	if (index + 1 == period->count)
		return (double)(is_heap ? row->held_count : row->held_bytes);
	index += period->first_point;
	return is_heap ? row->history->live_count[index] : row->history->live_bytes[index];
}

static double step_of(const struct series *series, size_t index)
{
	return series->at[index + 1] - series->at[index];
}

void matching_init(struct matching *matching, const struct period *period,
		   const struct image_snapshot *image, double since)
{
	struct series *older = &matching->older;

	*matching = (struct matching){ period, .first = period_index(period, since) };
	for (size_t i = 0; i < period->count; i++) {
		const struct point *point = period_point(period, image, i);

		older->at[i] = period->view == VIEW_HEAP ? (double)point->older_releases
							 : -(double)point->older_bytes;
	}
	matching->released = fmax(older->at[period->count - 1] - older->at[matching->first], 0);
}

void matching_add(struct matching *matching, const struct row *row)
{
	const struct period *period = matching->period;

	*APPEND(matching->candidates, matching->candidate_count) =
		(struct candidate){ row, .gain = count_at(period, row, period->count - 1) -
						 count_at(period, row, matching->first) };
}

static double squares(const struct matching *matching, const struct series *left)
{
	double sum = 0;

	for (size_t i = matching->first; i + 1 < matching->period->count; i++)
		sum += step_of(left, i) * step_of(left, i);
	return sum;
}

/* What is left of the older releases once CANDIDATE has joined the set, or has left it. */
static struct series toggled(const struct matching *matching, struct series left,
			     const struct candidate *candidate)
{
	for (size_t i = matching->first; i < matching->period->count; i++)
		left.at[i] += (candidate->is_tried ? 1 : -1) *
			      count_at(matching->period, candidate->row, i);
	return left;
}

static void toggle(const struct matching *matching, struct series *left,
		   struct candidate *candidate)
{
	*left = toggled(matching, *left, candidate);
	candidate->is_tried = !candidate->is_tried;
}

/* Puts FORCED, if it is given, on the other side than in the best set so far. Then builds the rest
 * of a set one stack at a time, with the largest first or last. */
static struct series fit(struct matching *matching, struct candidate *forced, bool is_reversed)
{
	const size_t count = MIN(matching->candidate_count, MAX_FITTED);
	struct series left = matching->older;

	for (size_t i = 0; i < count; i++)
		matching->candidates[i].is_tried = false;
	if (forced && !forced->is_in)
		toggle(matching, &left, forced);
	for (size_t turn = 0; turn < FITTING_PASSES * count; turn++) {
		struct candidate *each =
			&matching->candidates[is_reversed ? count - 1 - turn % count
							  : turn % count];
		struct series tried = toggled(matching, left, each);

		if (each != forced && squares(matching, &tried) < squares(matching, &left))
			toggle(matching, &left, each);
	}
	return left;
}

static void accept(struct matching *matching, const struct series *left)
{
	const size_t count = matching->period->count;

	matching->error = squares(matching, left);
	matching->unexplained = left->at[count - 1] - left->at[matching->first];
	matching->largest_batch = 0;
	/* A batch may lie across a point, and must stand out from the steps around it. */
	for (size_t i = matching->first; i + 2 < count; i++) {
		double before = i > matching->first ? step_of(left, i - 1) : 0;
		double after = i + 3 < count ? step_of(left, i + 2) : 0;

		matching->largest_batch = fmax(matching->largest_batch,
					       left->at[i + 2] - left->at[i] - before - after);
	}
	for (size_t i = 0; i < MIN(matching->candidate_count, MAX_FITTED); i++)
		matching->candidates[i].is_in = matching->candidates[i].is_tried;
}

/* One change at a time can get stuck, so each of the largest stacks is also tried the other way,
 * and the stacks are taken in both orders. */
void matching_fit(struct matching *matching)
{
	struct series left = fit(matching, NULL, false);

	accept(matching, &left);
	for (size_t i = 0;
	     matching->error > 0 && i < 2 * MIN(matching->candidate_count, MAX_MATCHED); i++) {
		left = fit(matching, &matching->candidates[i / 2], i % 2);
		if (squares(matching, &left) < matching->error)
			accept(matching, &left);
	}
}

static double step_count(const struct matching *matching)
{
	return (double)(matching->period->count - 1 - matching->first);
}

double matching_noise(const struct matching *matching)
{
	return 2 * sqrt(fmax(matching->error - pow(matching->unexplained, 2) / step_count(matching),
			     0));
}

/* The batch that a stack may yet evict, if it is a cache which does so now and then. A lone batch
 * far beyond all that the stack has gained is taken for the end of some other work. */
static double batch_to_come(const struct matching *matching, const struct candidate *candidate)
{
	const double *older = matching->older.at, batch = matching->largest_batch;
	const size_t last = matching->period->count - 1;
	bool is_lone = older[last] - older[0] < 1.25 * batch;

	return is_lone && batch > 4 * count_at(matching->period, candidate->row, last) ? 0 : batch;
}

static double block_size(const struct row *row)
{
	return (double)row->held_bytes / (double)MAX(row->held_count, 1);
}

/* The older releases that may be a stack's own. Those whose places have gone to far larger blocks
 * are not. This tells apart stacks that allocate in step, whose counts are alike. */
static double releases_for(const struct matching *matching, const struct candidate *candidate)
{
	double released = matching->released;

	for (size_t i = 0; i < MIN(matching->candidate_count, MAX_MATCHED); i++) {
		const struct row *other = matching->candidates[i].row;

		if (block_size(other) > 2 * block_size(candidate->row) &&
		    2 * other->reuse_count > other->held_count)
			released -= matching->candidates[i].gain * (double)other->reuse_count /
				    (double)other->held_count;
	}
	/* What is left is a difference of two counts, and as uncertain as they are. */
	return released < matching->released
		       ? fmin(fmax(released, 0) + matching_noise(matching), matching->released)
		       : released;
}

/* Whether BLOCKS are too many to be replacing RELEASED older ones, even if both come at random. */
static bool outnumbers(double blocks, double released)
{
	return blocks > 3 * released &&
	       blocks - released > COUNT_DEVIATIONS * sqrt(blocks + released);
}

enum match matching_test(struct matching *matching, size_t index, double blocks)
{
	struct candidate *candidate = &matching->candidates[index];

	blocks -= 1.5 * batch_to_come(matching, candidate);
	if (outnumbers(blocks, releases_for(matching, candidate)))
		return MATCH_ADDS;
	if (index >= MAX_MATCHED || matching->released == 0)
		return MATCH_UNCLEAR;

	struct series left = fit(matching, candidate, false);
	struct series other = fit(matching, candidate, true);

	if (squares(matching, &other) < squares(matching, &left))
		left = other;

	double variance = (matching->error + 1) / fmax(step_count(matching) - 3, 1);
	double worse = squares(matching, &left) - matching->error;
	double moved = left.at[matching->period->count - 1] - left.at[matching->first] -
		       matching->unexplained;

	/* Where other stacks can make up the total, only a far better fit in the steps counts. */
	if (worse < pow(FIT_DEVIATIONS, 2) * variance ||
	    (fabs(moved) < fabs(candidate->gain) / 2 && worse < SWAP_FACTOR * matching->error))
		return MATCH_UNCLEAR;
	if (candidate->is_in)
		return MATCH_REPLACES;
	return outnumbers(blocks, fmax(matching->unexplained, 0)) ? MATCH_ADDS : MATCH_UNCLEAR;
}

double matching_surplus(const struct matching *matching, size_t index)
{
	const struct candidate *candidate = &matching->candidates[index];
	double own = matching->unexplained + (candidate->is_in ? candidate->gain : 0);
	double chance = COUNT_DEVIATIONS * sqrt(candidate->gain + matching->released);

	if (matching->period->view != VIEW_HEAP || candidate->gain <= matching->released ||
	    candidate->gain - matching->released <= 1.5 * matching->largest_batch + chance)
		return 0;
	return 1 - fmin(fmax(own, 0), matching->released) / candidate->gain;
}
