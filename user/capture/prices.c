#include "user/capture/prices.h"

#include "user/base/clock.h"
#include "user/process/maps.h"

#define CALLS_PER_ROUND 100
#define ROUNDS 7

/* Our own process is not traced, so the programs return at once. Besides walking, what they would
 * have gone on to do is priced relative to a trap; make bench shows how near the sum comes. */
#define EVENT_IN_TRAPS 0.05

__asm__(".text; price_trap: " EMULATED_FUNCTION "; price_step: " STEPPED_FUNCTION);

__attribute__((visibility("hidden"))) void price_trap(void), price_step(void);

DEFINE_ORDER(by_time, uint64_t, *it)

/* The median round, in CPU time, so that other work on the machine counts for little. */
static double time_per_call(void (*function)(void))
{
	uint64_t rounds[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

		for (int call = 0; call < CALLS_PER_ROUND; call++)
			function();
		rounds[round] = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
	}
	qsort(rounds, ROUNDS, sizeof(*rounds), by_time);

	uint64_t median = rounds[ROUNDS / 2];

	return (double)median / CALLS_PER_ROUND;
}

static bool probe_self(struct capture *capture, struct links *links)
{
	struct process self = process_self();
	struct mapping code = { 0 };

	for_each_mapping(mapping, &self)
		if (mapping->start <= (uintptr_t)price_trap && (uintptr_t)price_trap < mapping->end)
			code = *mapping;
	code.path = "/proc/self/exe";

	SCOPED_FD int file = mapping_open(&self, &code);
	uint64_t base = code.start - code.file_offset;
	struct probe_site sites[] = {
		{ (uintptr_t)price_trap - base, { { .role = ENTRY_RELEASE } } },
		{ (uintptr_t)price_step - base, { { .role = ENTRY_RELEASE } } },
	};
	struct anchor anchor;
	struct error *error =
		capture_choose_anchor(capture, &self, &anchor)
			?: capture_probe(capture, anchor, file, sites, ARRAY_SIZE(sites), links);
	bool placed = !error;

	error_destroy(error);
	process_close(&self);
	return placed;
}

struct prices prices_measure(struct capture *capture)
{
	struct links links = { 0 };

	if (!probe_self(capture, &links)) {
		links_close(&links);
		return (struct prices){ 0 };
	}

	double trap = time_per_call(price_trap), with_step = time_per_call(price_step);

	links_abandon(&links);
	return (struct prices){ {
		[EXPENSE_TRAP] = trap * (1 + EVENT_IN_TRAPS),
		[EXPENSE_STEP] = MAX(with_step - trap, 0),
		[EXPENSE_WALK] = WALKS_PER_TIMING,
	} };
}

uint64_t prices_total(const struct prices *prices, const uint64_t expenses[EXPENSE_COUNT])
{
	double total = 0;

	for (enum expense expense = 0; expense < EXPENSE_COUNT; expense++)
		total += prices->of[expense] * (double)expenses[expense];
	return (uint64_t)total;
}
