#include "user/daemon/duty_cycle.h"

#include "user/base/clock.h"
#include "user/base/memory.h"

#define USUAL_DEBT_PERIODS 2

/* A turn has seen growth once that is growth-size, or this part of all that the process can have.
 */
#define SIGNIFICANT_SHARE 32

/* With less than this many growth periods left, a new turn might see less than the last. */
#define LAST_PERIODS 2

/* A turn has missed the growth if that was this many times faster afterwards. */
#define MISSED_FACTOR 8

static uint64_t significant_growth(const struct growth_limits *limits,
				   const struct memory_usage *usage)
{
	return MIN(limits->size,
		   usage->bytes / SIGNIFICANT_SHARE + usage->headroom / SIGNIFICANT_SHARE);
}

static bool has_seen_growth(const struct duty_cycle *cycle, const struct growth_limits *limits,
			    const struct memory_usage *usage)
{
	return cycle->first.time &&
	       excess(cycle->last.bytes, cycle->first.bytes) >= significant_growth(limits, usage);
}

void duty_cycle_begin_turn(struct duty_cycle *cycle, const struct memory_usage *usage)
{
	cycle->before = cycle->last = (struct reading){ usage->time, usage->bytes };
	cycle->first = (struct reading){ 0 };
}

void duty_cycle_charge(struct duty_cycle *cycle, const struct memory_usage *usage, uint64_t debt)
{
	cycle->paid_at = MAX(cycle->paid_at, cycle->last.time) + debt;
	cycle->last = (struct reading){ usage->time, usage->bytes };
	if (!cycle->first.time)
		cycle->first = cycle->last;
}

bool duty_cycle_turn_must_end(const struct duty_cycle *cycle, const struct growth_limits *limits,
			      const struct memory_usage *usage)
{
	uint64_t debt = excess(cycle->paid_at, usage->time);

	return debt > USUAL_DEBT_PERIODS * limits->period &&
	       (debt > limits->calm_time || !usage->near_limit ||
		has_seen_growth(cycle, limits, usage));
}

bool duty_cycle_turn_may_begin(const struct duty_cycle *cycle, const struct growth_limits *limits,
			       const struct memory_usage *usage)
{
	uint64_t debt = excess(cycle->paid_at, usage->time);

	if (!usage->near_limit)
		return !debt;
	if (!has_seen_growth(cycle, limits, usage))
		return debt < limits->calm_time / 2;
	return !debt &&
	       (double)usage->headroom > usage->rate * in_seconds(LAST_PERIODS * limits->period);
}

bool duty_cycle_missed_growth(const struct duty_cycle *cycle, const struct growth_limits *limits,
			      const struct memory_usage *usage)
{
	uint64_t during = excess(cycle->last.bytes, cycle->before.bytes);
	uint64_t since = excess(usage->bytes, cycle->last.bytes);
	uint64_t significant = significant_growth(limits, usage);

	return cycle->before.time && during < significant && since >= significant &&
	       MISSED_FACTOR * (double)during * in_seconds(usage->time - cycle->last.time) <=
		       (double)since * in_seconds(cycle->last.time - cycle->before.time);
}
