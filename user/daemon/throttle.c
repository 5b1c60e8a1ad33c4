#include "user/daemon/throttle.h"

#include "user/base/clock.h"
#include "user/base/memory.h"

#define SPACING (60 * SECOND)

static struct debt *debt_of(struct throttle *throttle, uint64_t key)
{
	struct debt *least = throttle->debts;

	for (size_t i = 0; i < ARRAY_SIZE(throttle->debts); i++) {
		if (throttle->debts[i].key == key)
			return &throttle->debts[i];
		if (throttle->debts[i].paid < least->paid)
			least = &throttle->debts[i];
	}
	*least = (struct debt){ .key = key };
	return least;
}

enum throttle_result throttle_ask(struct throttle *throttle, uint64_t key, uint64_t time)
{
	struct debt *debt = debt_of(throttle, key);
	bool was_refused = debt->refused;

	debt->refused = debt->paid > time + (THROTTLE_BURST - 1) * SPACING;
	if (debt->refused)
		return was_refused ? THROTTLE_REFUSED : THROTTLE_FIRST_REFUSAL;
	debt->paid = MAX(debt->paid, time) + SPACING;
	return THROTTLE_ALLOWED;
}
