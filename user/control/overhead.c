/* Watching what the probes cost a target, and taking them off one that they slow too much. Where
 * there is a watcher, it is told the cost and decides for itself. */
#include "user/base/clock.h"
#include "user/control/internal.h"

#define WARN_ABOVE_SLOWDOWN 0.2

/* A process that is all but idle is not slowed, whatever share of its little time probes take. */
#define LEAST_CORE_SHARE 0.02
#define LEAST_TIME (20 * MILLISECOND)

/* Since the last look, in nanoseconds. */
struct spending {
	double probes, cpu, elapsed;
	uint64_t traps;
};

static struct spending look(const struct tracer *tracer, struct attached *attached)
{
	const struct target *target = attached->target;
	uint64_t time = now(), cpu_time = process_cpu_time(&target->process), spent[EXPENSE_COUNT];

	for (enum expense expense = 0; expense < EXPENSE_COUNT; expense++) {
		spent[expense] =
			target->shared->expenses[expense] - attached->cost.expenses[expense];
		attached->cost.expenses[expense] += spent[expense];
	}

	struct spending spending = {
		.probes = (double)prices_total(&tracer->prices, spent),
		.elapsed = (double)(time - attached->cost.time),
		.traps = spent[EXPENSE_TRAP],
	};

	/* The CPU time of a process that has gone cannot be read. */
	spending.cpu = cpu_time > attached->cost.cpu_time
			       ? (double)(cpu_time - attached->cost.cpu_time)
			       : spending.elapsed;
	attached->cost.time = time;
	attached->cost.cpu_time = cpu_time;
	return spending;
}

void overhead_begin(const struct tracer *tracer, struct attached *attached)
{
	look(tracer, attached);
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

void overhead_watch(struct tracer *tracer, struct attached *attached, bool may_act)
{
	struct spending spending = look(tracer, attached);
	double limit = tracer->options.max_overhead;
	pid_t pid = attached->target->process.pid;
	const char *remedy =
		attached->heap.gated
			? "Sample less often, with a larger --sample=SIZE."
			: "--fast costs a few percent, and --view pages places no uprobes.";

	if (limit > 0 && tracer->options.watcher.see) {
		attached->overhead_debt += debt_for(&spending, limit);
	} else if (limit > 0 && may_act && attached->heap.wanted && slows_by(&spending, limit)) {
		SCOPED char *cost = describe(&spending);

		probing_give_up(tracer, attached);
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
