/* What a probe costs on this machine.
 *
 * A trap costs a hundred times more under emulation than on bare metal, so it is measured, by
 * probing two functions of allocbpf's own. */
#pragma once

#include "user/capture/capture.h"

/* In nanoseconds. All 0 if they could not be measured. */
struct prices {
	double of[EXPENSE_COUNT];
};

/* Takes a few milliseconds. */
struct prices prices_measure(struct capture *capture);

uint64_t prices_total(const struct prices *prices, const uint64_t expenses[EXPENSE_COUNT]);
