/* The figures that every stack and every view has, and the counts of what is missing from them.
 *
 * A cost is what was allocated and what is still live, in bytes and in blocks. Costs add up: a
 * view's is the sum of its stacks'. Whatever is dropped, thinned or folded is counted as a loss
 * with a named reason, and the losses decide whether a report calls itself exact, sampled or lossy.
 */
#pragma once

#include "user/profile/views.h"

#include <stdint.h>

struct cost {
	uint64_t live_bytes, live_count;   /* allocated and not yet released */
	uint64_t total_bytes, total_count; /* all that was allocated, whether released or not */
	uint64_t peak_bytes; /* the live bytes at the moment when the whole view was at its peak */
	uint64_t temporary_count; /* blocks that were released within TEMPORARY_LIFE */
	uint64_t time_samples; /* samples of the CPU clock that landed in the allocator (--time) */
	/* The variances of `live_bytes` and `total_bytes` when those are estimates; else 0. */
	double live_variance, total_variance;
};

#define TEMPORARY_LIFE (10 * MILLISECOND)

/* The largest value that an estimate may have, so that it fits in an integer. */
#define MAX_FIGURE 0x1p51

void cost_add(struct cost *sum, const struct cost *part);

/* Returns COST minus BASE. A difference can be negative, so cast the figures to int64_t. */
struct cost cost_since(const struct cost *cost, const struct cost *base);

/* Returns what a sampled item of SIZE bytes, which stands for WEIGHT such items, adds to an
 * unbiased estimate of the variance. This holds for any way of sampling. */
static inline double variance_of(uint64_t size, uint64_t weight)
{
	return (double)size * (double)size * (double)weight * (double)(weight - 1);
}

/* Returns half the width of the 95% confidence interval for an estimate with this VARIANCE. */
uint64_t margin_of_error(double variance);

/* From best to worst. */
enum accuracy { ACCURACY_EXACT, ACCURACY_SAMPLED, ACCURACY_LOSSY };

/* The kinds of loss. Each row has the enum constant, the JSON key, the best accuracy that a view
 * with such a loss can claim, and the words that a report prints after the count. */
#define LOSSES(X)                                                                             \
	X(LOSS_EVENTS, "events", ACCURACY_LOSSY, "events dropped")                            \
	X(LOSS_RELEASES, "releases", ACCURACY_LOSSY, "releases never seen")                   \
	X(LOSS_COVERAGE, "coverage", ACCURACY_LOSSY, "gaps in the probes' cover")             \
	X(LOSS_THINNED, "thinned", ACCURACY_SAMPLED, "thinned out to fit --max-memory")       \
	X(LOSS_FOLDED, "folded_stacks", ACCURACY_SAMPLED, "live stacks folded into one row")  \
	X(LOSS_EVICTED, "evicted_stacks", ACCURACY_EXACT, "stacks with nothing live evicted") \
	X(LOSS_UNATTRIBUTED, "unattributed", ACCURACY_SAMPLED, "allocations without a stack") \
	X(LOSS_PROCESSES, "processes", ACCURACY_EXACT, "processes left out")                  \
	X(LOSS_ALLOCATION_EVENTS, "allocation_events", ACCURACY_LOSSY, "allocation")          \
	X(LOSS_RELEASE_EVENTS, "release_events", ACCURACY_LOSSY, "release")

#define LOSS_NAME(name, key, accuracy, words) name,
enum loss { LOSSES(LOSS_NAME) LOSS_COUNT };

/* The constants from this one on are not additional losses. They break LOSS_EVENTS down into
 * allocations and releases, as far as that is known. */
#define FIRST_KIND_OF_EVENT LOSS_ALLOCATION_EVENTS

struct loss_kind {
	const char *key;
	enum accuracy accuracy;
	const char *words;
};

extern const struct loss_kind loss_kinds[LOSS_COUNT];

struct losses {
	uint64_t counts[LOSS_COUNT];
};

void losses_add(struct losses *sum, const struct losses *part);
enum accuracy losses_accuracy(const struct losses *losses);

/* Whether allocations may have gone unseen, which makes figures too low. */
bool losses_may_hide_allocations(const struct losses *losses);

/* Whether releases may have gone unseen, which makes leaks false. */
bool losses_may_hide_releases(const struct losses *losses);

extern const char *const accuracy_names[];
