#include "user/control/overhead.h"

#include "user/control/probes.h"

#define WARN_ABOVE_SLOWDOWN 0.2

/* A process that is all but idle is not slowed, whatever share of its little time probes take. */
#define LEAST_CORE_SHARE 0.02
#define LEAST_TIME (20 * MILLISECOND)

/* Since the last check, in nanoseconds. */
struct spending {
	double probes, cpu, elapsed;
	uint64_t traps;
};

static struct spending take_spending(struct target *target)
{
	uint64_t time = now(), cpu_time = process_cpu_time(&target->process), spent[EXPENSE_COUNT];

	for (enum expense expense = 0; expense < EXPENSE_COUNT; expense++) {
		spent[expense] = target->shared->expenses[expense] - target->cost.expenses[expense];
		target->cost.expenses[expense] += spent[expense];
	}

	struct spending spending = {
		.probes = (double)prices_total(&target->tracer->prices, spent),
		.elapsed = (double)(time - target->cost.time),
		.traps = spent[EXPENSE_TRAP],
	};

	/* The CPU time of a process that has gone cannot be read. */
	spending.cpu = cpu_time > target->cost.cpu_time ? (double)(cpu_time - target->cost.cpu_time)
							: spending.elapsed;
	target->cost.time = time;
	target->cost.cpu_time = cpu_time;
	return spending;
}

void overhead_begin(struct target *target)
{
	take_spending(target);
}

static bool slows_by(const struct spending *spending, double share)
{
	return spending->probes >= (double)LEAST_TIME &&
	       spending->probes >= LEAST_CORE_SHARE * spending->elapsed &&
	       spending->probes >= share * (spending->cpu - spending->probes);
}

static char *describe(const struct spending *spending)
{
	return xasprintf("they take about %.0f%% of its CPU time, at %.0f traps a second",
			 MIN(100 * spending->probes / spending->cpu, 99),
			 (double)spending->traps * SECOND / spending->elapsed);
}

/* For how long the target would have to run for this cost to come to LIMIT. */
static uint64_t debt_for(const struct spending *spending, double limit)
{
	double allowed = limit * (spending->cpu - spending->probes) / spending->elapsed;

	return (uint64_t)(spending->probes / MAX(allowed, LEAST_CORE_SHARE));
}

void overhead_check(struct target *target, bool may_act)
{
	struct tracer *tracer = target->tracer;
	struct spending spending = take_spending(target);
	double limit = tracer->options.max_overhead;
	pid_t pid = target->process.pid;
	const char *remedy =
		target->heap.gated
			? "Sample less often, with a larger --sample=SIZE."
			: "--fast costs a few percent, and --view pages places no uprobes.";

	if (limit > 0 && tracer->options.watcher.on_tick) {
		target->overhead_debt += debt_for(&spending, limit);
	} else if (limit > 0 && may_act && target->heap.wanted && slows_by(&spending, limit)) {
		SCOPED char *cost = describe(&spending);

		probes_give_up(target);
		tracer->options.warn(error_new(
			remedy, "the heap probes are off pid %d, as --max-overhead is %g%%: %s",
			pid, 100 * limit, cost));
	} else if (!tracer->warned_of_cost &&
		   slows_by(&spending, MAX(WARN_ABOVE_SLOWDOWN, limit))) {
		SCOPED char *cost = describe(&spending);

		tracer->warned_of_cost = true;
		tracer->options.warn(error_new(remedy, "the probes slow pid %d: %s", pid, cost));
	}
}
