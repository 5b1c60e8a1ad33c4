#include "user/profile/cost.h"

#include <math.h>

void cost_add(struct cost *sum, const struct cost *part)
{
	sum->live_bytes += part->live_bytes;
	sum->live_count += part->live_count;
	sum->total_bytes += part->total_bytes;
	sum->total_count += part->total_count;
	sum->peak_bytes += part->peak_bytes;
	sum->temporary_count += part->temporary_count;
	sum->time_samples += part->time_samples;
	sum->live_variance += part->live_variance;
	sum->total_variance += part->total_variance;
}

struct cost cost_since(const struct cost *cost, const struct cost *base)
{
	return (struct cost){
		.live_bytes = cost->live_bytes - base->live_bytes,
		.live_count = cost->live_count - base->live_count,
		.total_bytes = cost->total_bytes - base->total_bytes,
		.total_count = cost->total_count - base->total_count,
		.peak_bytes = cost->peak_bytes - base->peak_bytes,
		.temporary_count = cost->temporary_count - base->temporary_count,
		.time_samples = cost->time_samples - base->time_samples,
		.live_variance = cost->live_variance + base->live_variance,
		.total_variance = cost->total_variance + base->total_variance,
	};
}

uint64_t margin_of_error(double variance)
{
	const double deviations = 1.96;

	return (uint64_t)fmin(deviations * sqrt(fmax(variance, 0)), MAX_FIGURE);
}

#define LOSS_KIND(name, key, accuracy, words) [name] = { key, accuracy, words },
const struct loss_kind loss_kinds[LOSS_COUNT] = { LOSSES(LOSS_KIND) };

void losses_add(struct losses *sum, const struct losses *part)
{
	for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
		sum->counts[loss] += part->counts[loss];
}

enum accuracy losses_accuracy(const struct losses *losses)
{
	enum accuracy worst = ACCURACY_EXACT;

	for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
		if (losses->counts[loss] && loss_kinds[loss].accuracy > worst)
			worst = loss_kinds[loss].accuracy;
	return worst;
}

bool losses_may_hide_allocations(const struct losses *losses)
{
	const uint64_t *counts = losses->counts;

	return counts[LOSS_EVENTS] > counts[LOSS_RELEASE_EVENTS] || counts[LOSS_COVERAGE];
}

bool losses_may_hide_releases(const struct losses *losses)
{
	const uint64_t *counts = losses->counts;

	return counts[LOSS_EVENTS] > counts[LOSS_ALLOCATION_EVENTS] || counts[LOSS_COVERAGE] ||
	       counts[LOSS_RELEASES];
}

const char *const accuracy_names[] = { "exact", "sampled", "lossy" };
