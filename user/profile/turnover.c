#include "user/profile/turnover.h"

#include "user/profile/matching.h"

#include <math.h>

/* What an allocator is taken to add to the blocks that it hands out. */
#define BLOCK_OVERHEAD 16
#define SIZE_OVERHEAD 1.1

/* A size that moves at random ends up about this many times as far from its start as it strays from
 * a straight line. */
#define UNEVENNESS_WEIGHT 4

/* An estimate from fewer samples than this may match the process's growth by chance. */
#define MIN_MATCHING_SAMPLES 16

/* The long stretch spans the pauses of a cache that evicts in batches. The shorter ones are sooner
 * rid of a cache that has finished turning over. */
enum stretch { LONG_STRETCH, MIDDLE_STRETCH, SHORT_STRETCH, STRETCH_COUNT };

static const double stretch_starts[] = { 1 / 4., 1 / 2., 3 / 4. };

/* In standard deviations of what the other stacks may have added, and of a stack's own level. */
#define OTHERS_DEVIATIONS 2.5
#define OWN_DEVIATIONS 3

/* A stack that has risen, and so claims a part of the process's growth. */
struct claim {
	struct row *row;
	float bytes[STRETCH_COUNT];
	float block_bytes, sample_bytes;
	float surplus; /* the share of its rise that is beyond the older blocks it replaces; or 0 */
	bool keeps_a_few, is_level, is_resized;
	bool is_real;
	bool was_covered;  /* by the process's growth in the long stretch */
	bool is_replacing; /* by the count of older releases */
};

/* The growth of one process, and the claims on it. */
struct ledger {
	const struct period *period;
	const struct image_snapshot *image;
	const struct view_snapshot *view;
	struct claim *claims; /* the largest first */
	size_t claim_count;
	double start_bytes;	      /* the process's size when tracing began */
	bool has_no_releases;	      /* of older blocks, which are being counted */
	double growth[STRETCH_COUNT]; /* of the process, in bytes, that is left for the claims */
};

#define for_each_claim(each, ledger)                   \
	for (struct claim * (each) = (ledger)->claims; \
	     (each) < (ledger)->claims + (ledger)->claim_count; (each)++)

static double seconds_since(const struct period *period, double fraction)
{
	return period->seconds[period->count - 1] - period->seconds[period_index(period, fraction)];
}

static struct series process_series(const struct period *period, const struct image_snapshot *image)
{
	struct series series;

	for (size_t i = 0; i < period->count; i++) {
		const struct point *point = period_point(period, image, i);
		uint64_t heap =
			point == &image->now ? private_bytes(&image->facts) : point->private_bytes;

		series.at[i] =
			(double)(period->view == VIEW_HEAP ? heap : MAX(heap, point->rss_bytes));
	}
	return series;
}

/* What the process has surely gained in a stretch. A spike, a single step, growth that has ended
 * and a return to an earlier size count for little. */
static double steady_growth(const struct period *period, const struct image_snapshot *image,
			    double since)
{
	const size_t first = period_index(period, since), count = period->count;
	const size_t late = period_index(period, stretch_starts[SHORT_STRETCH]);
	struct series size = process_series(period, image);
	double above = series_highest(&size, first, count) -
		       series_highest(&size, period_index(period, 1 / 4.), first + 1);

	series_keep_floor(&size, count);

	double growth = size.at[count - 1] - size.at[first] -
			UNEVENNESS_WEIGHT * series_unevenness(period, &size, first);
	double lately = size.at[count - 1] - size.at[late];
	double at_latest_pace = lately * (1 - since) / (1 - stretch_starts[SHORT_STRETCH]);

	return fmax(fmin(fmin(growth, above), 2 * at_latest_pace), 0);
}

double process_growth_rate(const struct period *period, const struct image_snapshot *image)
{
	return steady_growth(period, image, 1 / 2.) / seconds_since(period, 1 / 2.);
}

/* What other mappings or older blocks have made resident is not the new blocks'. What the allocator
 * has mapped is, even if the blocks in it are never touched. */
static double growth_for(const struct ledger *ledger, double since)
{
	const struct period *period = ledger->period;
	const struct rss_account *account = &ledger->image->account;
	double growth = steady_growth(period, ledger->image, since), mapped = 0;

	if (period->view == VIEW_PAGES)
		return growth;
	/* The account is of the whole trace, so it only sets bounds on a stretch. */
	if (image_knows_residency(ledger->image))
		growth = fmin(growth,
			      fmax(growth - (double)(account->mappings - account->shared),
				   (double)(account->heap + account->allocator + account->swap)) -
				      (double)MAX(account->older_blocks, 0));
	for_each_row(row, &ledger->image->views[VIEW_PAGES])
		if (row->trend.verdict == VERDICT_GROWING && row->part_count &&
		    row->parts->kind == MEMORY_ALLOCATOR)
			mapped += row->trend.rate * seconds_since(period, since);
	return fmax(growth, mapped);
}

double row_resident_share(const struct view_snapshot *view, const struct row *row)
{
	if (!view->has_resident_rates || !row->cost.live_bytes)
		return 1;
	return (double)(row->resident_bytes + row->swapped_bytes) / (double)row->cost.live_bytes;
}

static void add_claim(struct ledger *ledger, struct row *row)
{
	const struct period *period = ledger->period;
	struct curve curve = curve_of(period, row);
	double filling = ledger->view->has_resident_rates ? curve_filling_rate(period, row) : 0;
	struct claim claim = {
		.row = row,
		.block_bytes = (float)curve.block_bytes,
		.sample_bytes = (float)curve.sample_bytes,
		.is_level = curve.verdict == VERDICT_FLAT,
		.is_resized = curve.is_resized,
		.keeps_a_few = curve.keeps_a_few,
		.is_real = curve.has_turned_over || curve.is_resized,
	};

	for (enum stretch stretch = 0; stretch < STRETCH_COUNT; stretch++) {
		const size_t first = period_index(period, stretch_starts[stretch]);
		const size_t last = period->count - 1;
		double rise = curve.kept.at[last] - curve.kept.at[first];

		if (claim.is_level && stretch == SHORT_STRETCH)
			rise = 0;

		/* A buffer that is being filled takes what it fills, whatever its size does. */
		if (filling > 0) {
			ledger->growth[stretch] -=
				filling * seconds_since(period, stretch_starts[stretch]);
			continue;
		}

		/* What a stack holds only for now has moved the process too. */
		double passing = curve.floor.at[last] - curve.floor.at[first] - rise;
		double error = 2 * sqrt(2 * curve.floor.at[last] * curve.sample_bytes);

		ledger->growth[stretch] -= fmax(passing - error, 0);
		/* Few of an estimate's samples are in the short stretch, so it goes by its rate. */
		if (stretch == SHORT_STRETCH && curve.verdict == VERDICT_GROWING &&
		    curve.sample_bytes > 0)
			rise = curve.rate * seconds_since(period, stretch_starts[stretch]);
		claim.bytes[stretch] = (float)rise;
	}
	if (claim.bytes[LONG_STRETCH] > 0 || curve.rate > 0)
		*APPEND(ledger->claims, ledger->claim_count) = claim;
}

DEFINE_ORDER(by_rise, struct claim, -it->bytes[LONG_STRETCH])

/* In the unit that older releases are counted in. */
static double count_of(const struct ledger *ledger, const struct claim *claim, enum stretch stretch)
{
	return claim->bytes[stretch] / (ledger->period->view == VIEW_HEAP ? claim->block_bytes : 1);
}

/* Whether the older releases were those of stacks which have since levelled off. */
static bool is_over(const struct ledger *ledger, const struct matching *matching)
{
	double explained = 0;

	for_each_claim(claim, ledger)
		if (claim->is_level)
			explained += fmax(matching->candidates[claim - ledger->claims].gain, 0);
	return explained > 0.75 * matching->released;
}

/* The long stretch comes first. The candidates of each matching are the claims. */
static void judge_by_count(struct ledger *ledger, enum stretch stretch, struct matching *matchings)
{
	struct matching *matching = &matchings[stretch];

	matching_init(matching, ledger->period, ledger->image, stretch_starts[stretch]);
	for_each_claim(claim, ledger)
		matching_add(matching, claim->row);
	matching_fit(matching);
	if (stretch != LONG_STRETCH && !is_over(ledger, &matchings[LONG_STRETCH]))
		matching->largest_batch = matchings[LONG_STRETCH].largest_batch;
	for_each_claim(claim, ledger) {
		enum match match = matching_test(matching, claim - ledger->claims,
						 count_of(ledger, claim, stretch));

		if (match != MATCH_UNCLEAR && !claim->is_resized)
			claim->is_real = match == MATCH_ADDS;
		claim->is_replacing |= match == MATCH_REPLACES;
		if (stretch != LONG_STRETCH && !claim->is_resized && claim->surplus == 0)
			claim->surplus = (float)matching_surplus(matching, claim - ledger->claims);
	}
}

/* What a stack's rise would add to the process, if it were real. */
static double cost_of(const struct ledger *ledger, const struct claim *claim, enum stretch stretch)
{
	if (ledger->period->view == VIEW_PAGES)
		return claim->bytes[stretch] * row_resident_share(ledger->view, claim->row);
	return claim->bytes[stretch] * (SIZE_OVERHEAD + BLOCK_OVERHEAD / claim->block_bytes);
}

/* Whether the stack is taken to be turning over, because the counts say so or because the process
 * has grown by far less. */
static bool is_unlikely(const struct ledger *ledger, const struct claim *claim,
			enum stretch stretch)
{
	return !claim->is_real && (claim->is_replacing ||
				   cost_of(ledger, claim, stretch) > 3 * ledger->growth[stretch]);
}

struct sum {
	double bytes, variance;
};

/* What a claim takes of the process's growth. One that is set aside as turnover takes nothing, but
 * its blocks may come and go at random, which moves the process too, as far as COUNT_VARIANCE
 * allows. */
static struct sum share_of(const struct ledger *ledger, const struct claim *claim,
			   enum stretch stretch, bool sets_aside, double count_variance)
{
	double bytes = claim->bytes[stretch];

	if (sets_aside && is_unlikely(ledger, claim, stretch))
		return (struct sum){ 0, fmin(2 * bytes / claim->block_bytes, count_variance) *
						pow(claim->block_bytes, 2) };
	return (struct sum){ cost_of(ledger, claim, stretch), bytes * claim->sample_bytes };
}

/* A full cache whose blocks expire at random gains a few now and then, and the process with it. But
 * it also releases older blocks, and chance does not add half to a process. */
static bool may_be_chance(const struct ledger *ledger, const struct claim *claim,
			  enum stretch stretch)
{
	double bytes = claim->bytes[stretch];

	return bytes < OWN_DEVIATIONS * sqrt(2 * bytes * claim->block_bytes) &&
	       !ledger->has_no_releases && bytes < ledger->start_bytes / 2;
}

/* A stack is real if the process's growth covers much of it, once the others have had all that they
 * may need. With SETS_ASIDE the unlikely ones need nothing, provided that the growth is just what
 * the rest need, and that they account for any older releases in MATCHING. */
static void judge_by_growth(struct ledger *ledger, enum stretch stretch, bool sets_aside,
			    const struct matching *matching)
{
	const double growth = ledger->growth[stretch];
	double released = matching ? matching->released + matching->largest_batch : 0;
	const double count_variance = matching ? matching->error : INFINITY;
	struct sum all = { 0 };

	for_each_claim(claim, ledger) {
		struct sum share = share_of(ledger, claim, stretch, sets_aside, count_variance);

		all.bytes += share.bytes;
		all.variance += share.variance;
		if (is_unlikely(ledger, claim, stretch))
			released -= count_of(ledger, claim, stretch);
	}
	/* Growth that is far beyond what they all need has another cause, and confirms nothing. */
	if (growth > 1.4 * all.bytes + (sets_aside ? 0 : OTHERS_DEVIATIONS * sqrt(all.variance)))
		return;
	for_each_claim(claim, ledger) {
		struct sum own = share_of(ledger, claim, stretch, sets_aside, count_variance);
		/* A stack that has no sample yet may need some too. */
		double variance =
			fmax(all.variance - own.variance, 0) + pow(claim->sample_bytes, 2);
		double left = growth - (all.bytes - own.bytes) - OTHERS_DEVIATIONS * sqrt(variance);

		if (sets_aside &&
		    (claim->bytes[stretch] < MIN_MATCHING_SAMPLES * claim->sample_bytes ||
		     count_of(ledger, claim, stretch) < 2 * released))
			continue;
		if (own.bytes <= 0 || left < own.bytes / 2 || may_be_chance(ledger, claim, stretch))
			continue;
		/* To overrule the counts, the long and the short stretch must agree. */
		claim->is_real |=
			!claim->is_replacing || (stretch == SHORT_STRETCH && claim->was_covered);
		claim->was_covered |= stretch == LONG_STRETCH;
	}
}

/* No stack can replace more than the process had when tracing began. */
static bool has_outgrown_process(const struct ledger *ledger, const struct claim *claim)
{
	return ledger->start_bytes > 0 && ledger->view->has_resident_rates &&
	       claim->bytes[LONG_STRETCH] * row_resident_share(ledger->view, claim->row) >
		       2 * ledger->start_bytes;
}

/* The stacks that get what growth there is, in this order. */
enum rank { PROVEN, POSSIBLE, UNLIKELY, RANK_COUNT };

static enum rank rank_of(const struct ledger *ledger, const struct claim *claim,
			 const struct matching *matching)
{
	if (claim->is_real)
		return PROVEN;
	if (matching && !matching->candidates[claim - ledger->claims].is_in)
		return POSSIBLE;
	return is_unlikely(ledger, claim, LONG_STRETCH) ? UNLIKELY : POSSIBLE;
}

/* Whether the process has steadily grown by more than the stacks explain. One that replaces its
 * older blocks may then be doing so with larger ones. */
static bool has_unexplained_growth(const struct ledger *ledger, const struct matching *matching)
{
	double left = ledger->growth[LONG_STRETCH], replaced = 0;

	for_each_claim(claim, ledger) {
		double cost = cost_of(ledger, claim, LONG_STRETCH);

		if (rank_of(ledger, claim, matching) == UNLIKELY)
			replaced += cost;
		else
			left -= cost;
	}
	return left > ledger->growth[LONG_STRETCH] / 4 && left > replaced / 20;
}

/* MATCHING is that of the long stretch; or NULL if older releases are not counted. */
static void settle_trends(const struct ledger *ledger, const struct matching *matching)
{
	double sums[RANK_COUNT] = { 0 }, shares[RANK_COUNT] = { 0 };
	double left = ledger->growth[LONG_STRETCH];
	double noise = matching ? matching_noise(matching) : 0;
	const bool may_be_flat = matching && !has_unexplained_growth(ledger, matching);

	if (matching)
		left = -matching->unexplained;
	for_each_claim(claim, ledger) {
		enum rank rank = rank_of(ledger, claim, matching);
		double amount = matching ? count_of(ledger, claim, LONG_STRETCH)
					 : cost_of(ledger, claim, LONG_STRETCH);

		sums[rank] += amount;
		if (matching && !matching->candidates[claim - ledger->claims].is_in)
			left += amount;
	}
	left -= sums[PROVEN];
	shares[POSSIBLE] = left > 0 ? fmin(left / sums[POSSIBLE], 1) : 0;
	left -= sums[POSSIBLE] + noise;
	shares[UNLIKELY] = left > sums[UNLIKELY] / 50 ? fmin(left / sums[UNLIKELY], 1) : 0;
	for_each_claim(claim, ledger) {
		struct trend *trend = &claim->row->trend;
		enum rank rank = rank_of(ledger, claim, matching);
		bool is_flat = may_be_flat && claim->is_replacing && shares[UNLIKELY] == 0 &&
			       rank == UNLIKELY &&
			       matching->unexplained < noise + sums[UNLIKELY] / 4;
		/* An estimate that has risen much may seem to pause by chance, while the process
		 * shows that something still grows. */
		bool may_rise = claim->is_level && claim->sample_bytes > 0 && shares[rank] > 0.25 &&
				claim->bytes[LONG_STRETCH] > (float)claim->row->held_bytes / 3;

		if (rank == PROVEN || (trend->rate <= 0 && !may_rise))
			continue;
		trend->replacing = !matching || matching->released > 0;
		trend->verdict = is_flat ? VERDICT_FLAT : VERDICT_TOO_EARLY;
		/* A leak often keeps only a few of a stack's blocks, and a cache seldom does. */
		if (is_flat || !claim->keeps_a_few)
			trend->rate *= shares[rank];
	}
}

void turnover_discount(const struct period *period, struct image_snapshot *image)
{
	const bool is_counted = period->view == VIEW_PAGES || image->facts.sees_every_block;
	const struct point *start = period_point(period, image, 0);
	struct ledger ledger = {
		.period = period,
		.image = image,
		.view = &image->views[period->view],
		.start_bytes = (double)MAX(start->rss_bytes, start->private_bytes),
		.has_no_releases =
			is_counted && period->view == VIEW_HEAP && !image->now.older_releases,
	};
	struct matching matchings[STRETCH_COUNT] = { 0 };

	if (period->view == VIEW_HEAP && !has_older_blocks(&image->facts))
		return;
	for_each_row(row, ledger.view)
		if (row->history)
			add_claim(&ledger, row);
	if (!ledger.claim_count)
		return;
	SORT(ledger.claims, ledger.claim_count, by_rise);
	for_each_claim(claim, &ledger)
		claim->is_real |= has_outgrown_process(&ledger, claim);
	for (enum stretch stretch = 0; is_counted && stretch < STRETCH_COUNT; stretch++)
		judge_by_count(&ledger, stretch, matchings);
	for_each_claim(claim, &ledger) {
		if (claim->surplus > 0 && !claim->is_real) {
			claim->is_real = true;
			claim->row->trend.rate *= claim->surplus;
		}
	}
	for (enum stretch stretch = 0; stretch < STRETCH_COUNT; stretch++) {
		ledger.growth[stretch] = fmax(
			ledger.growth[stretch] + growth_for(&ledger, stretch_starts[stretch]), 0);
		judge_by_growth(&ledger, stretch, false, NULL);
		judge_by_growth(&ledger, stretch, true, is_counted ? &matchings[stretch] : NULL);
	}
	settle_trends(&ledger, is_counted ? &matchings[LONG_STRETCH] : NULL);
	for (enum stretch stretch = 0; stretch < STRETCH_COUNT; stretch++)
		free(matchings[stretch].candidates);
	free(ledger.claims);
}
