/* The figures that every stack, view and report carries, and the reasons that they may be short. */
#pragma once

#include <stdint.h>

enum view_kind { VIEW_HEAP, VIEW_PAGES, VIEW_COUNT };

struct cost {
	uint64_t live_bytes, live_count;
	uint64_t total_bytes, total_count;
};

static inline void cost_add(struct cost *sum, const struct cost *part)
{
	sum->live_bytes += part->live_bytes;
	sum->live_count += part->live_count;
	sum->total_bytes += part->total_bytes;
	sum->total_count += part->total_count;
}

/* From best to worst. */
enum accuracy { ACCURACY_EXACT, ACCURACY_SAMPLED, ACCURACY_LOSSY };

/* Name, JSON key, what it does to a view's accuracy, and words to follow a count. */
#define LOSSES(X)                                                                             \
	X(LOSS_EVENTS, "events", ACCURACY_LOSSY, "events dropped")                            \
	X(LOSS_RELEASES, "releases", ACCURACY_LOSSY, "releases never seen")                   \
	X(LOSS_COVERAGE, "coverage", ACCURACY_LOSSY, "gaps in the probes' cover")             \
	X(LOSS_THINNED, "thinned", ACCURACY_SAMPLED, "thinned out to fit --max-memory")       \
	X(LOSS_FOLDED, "folded_stacks", ACCURACY_SAMPLED, "live stacks folded into one row")  \
	X(LOSS_EVICTED, "evicted_stacks", ACCURACY_EXACT, "stacks with nothing live evicted") \
	X(LOSS_UNATTRIBUTED, "unattributed", ACCURACY_SAMPLED, "allocations without a stack") \
	X(LOSS_PROCESSES, "processes", ACCURACY_EXACT, "processes left out")

#define LOSS_NAME(name, key, accuracy, words) name,
enum loss { LOSSES(LOSS_NAME) LOSS_COUNT };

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
const char *accuracy_name(enum accuracy accuracy);
