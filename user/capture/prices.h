/* What each kind of work that a probe does costs on this machine, in CPU time.
 *
 * BPF only counts that work, and these prices turn the counts into the overhead that reports show
 * and --max-overhead limits. A trap costs a hundred times more under emulation than on bare metal,
 * so it is measured at the start of a run, by probing two functions of allocbpf's own. */
#pragma once

#include "user/capture/capture.h"

/* The nanoseconds that one of each enum expense costs. All are 0 if they could not be measured. */
struct prices {
	double of[EXPENSE_COUNT];
};

/* Measures the prices, which takes a few milliseconds. */
struct prices prices_measure(struct capture *capture);

/* Returns the nanoseconds of CPU time that the counts in EXPENSES come to. */
uint64_t prices_total(const struct prices *prices, const uint64_t expenses[EXPENSE_COUNT]);
