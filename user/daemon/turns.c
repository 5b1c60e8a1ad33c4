#include "user/daemon/turns.h"

#include "user/base/clock.h"
#include "user/base/memory.h"

#define USUAL_DEBT_PERIODS 2

/* A turn has seen growth once that is growth-size, or this part of all that the process can have.
 */
#define TELLING_SHARE 32

/* With less than this many growth periods left, a new turn might see less than the last. */
#define LAST_PERIODS 2

/* A turn has missed the growth if that was this many times faster afterwards. */
#define MISSED_FACTOR 8

static uint64_t excess(uint64_t value, uint64_t over)
{
	return value - MIN(value, over);
}

static uint64_t telling_growth(const struct growth_limits *limits, const struct outlook *outlook)
{
	return MIN(limits->size, outlook->bytes / TELLING_SHARE + outlook->room / TELLING_SHARE);
}

static bool has_seen_growth(const struct turns *turns, const struct growth_limits *limits,
			    const struct outlook *outlook)
{
	return turns->first.time &&
	       excess(turns->last.bytes, turns->first.bytes) >= telling_growth(limits, outlook);
}

void turns_begin(struct turns *turns, const struct outlook *outlook)
{
	turns->before = turns->last = (struct reading){ outlook->time, outlook->bytes };
	turns->first = (struct reading){ 0 };
}

void turns_charge(struct turns *turns, const struct outlook *outlook, uint64_t debt)
{
	turns->paid_at = MAX(turns->paid_at, turns->last.time) + debt;
	turns->last = (struct reading){ outlook->time, outlook->bytes };
	if (!turns->first.time)
		turns->first = turns->last;
}

bool turns_must_end(const struct turns *turns, const struct growth_limits *limits,
		    const struct outlook *outlook)
{
	uint64_t debt = excess(turns->paid_at, outlook->time);

	return debt > USUAL_DEBT_PERIODS * limits->period &&
	       (debt > limits->calm_time || !outlook->in_danger ||
		has_seen_growth(turns, limits, outlook));
}

bool turns_may_begin(const struct turns *turns, const struct growth_limits *limits,
		     const struct outlook *outlook)
{
	uint64_t debt = excess(turns->paid_at, outlook->time);

	if (!outlook->in_danger)
		return !debt;
	if (!has_seen_growth(turns, limits, outlook))
		return debt < limits->calm_time / 2;
	return !debt &&
	       (double)outlook->room > outlook->rate * in_seconds(LAST_PERIODS * limits->period);
}

bool turns_missed_growth(const struct turns *turns, const struct growth_limits *limits,
			 const struct outlook *outlook)
{
	uint64_t during = excess(turns->last.bytes, turns->before.bytes);
	uint64_t since = excess(outlook->bytes, turns->last.bytes);
	uint64_t telling = telling_growth(limits, outlook);

	return turns->before.time && during < telling && since >= telling &&
	       MISSED_FACTOR * (double)during * in_seconds(outlook->time - turns->last.time) <=
		       (double)since * in_seconds(turns->last.time - turns->before.time);
}
