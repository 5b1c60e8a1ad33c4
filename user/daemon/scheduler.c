#include "user/daemon/scheduler.h"

#include "user/base/units.h"

/* One that waits takes the slot of one that grows this many times more slowly. */
#define OUTRUN_FACTOR 2

/* One round of decisions. */
struct round {
	const struct watched_list *all;
	const struct config *config;
	struct deaths *deaths;
	struct tracer *tracer;
	struct growth_limits limits;
	uint64_t time;
};

static void set_state(const struct round *round, struct watched *watched, enum probe_state state)
{
	watched->probes = state;
	watched->since = round->time;
}

static void log_why_probed(const struct round *round, const struct watched *watched)
{
	if (watched->probes == PROBES_FAST)
		watched_log(watched, "is too hot for heap probes: tracing its heap with --fast");
	else if (watched->was_too_hot)
		watched_log(watched, "has its next turn: tracing its heap");
	else if (watched->heap == HEAP_ALWAYS)
		watched_log(watched, "comes under [%s]: tracing its heap", watched->rule->name);
	else if (watched_is_growing(watched))
		watched_log(watched, "is growing: tracing its heap");
	else
		watched_log(watched,
			    "was killed for want of memory in its last life: tracing its heap");
}

static bool was_new_at(const struct watched *watched, uint64_t time)
{
	return time < watched->found + NEW_PROGRAM_TIME;
}

static void put_probes_on(const struct round *round, struct watched *watched)
{
	bool gated = watched->was_too_hot && watched->may_gate;
	uint64_t sample_bytes = round->config->options.sample_bytes
					?: gated ? DEFAULT_SAMPLE_BYTES
						 : 0;
	struct error *error = tracer_choose_heap(round->tracer, watched->pid,
						 (struct heap_choice){ true, gated, sample_bytes });
	struct memory_usage usage = watched_usage(watched, round->time);

	set_state(round, watched, error ? PROBES_FAILED : gated ? PROBES_FAST : PROBES_ON);
	if (!error) {
		duty_cycle_begin_turn(&watched->duty_cycle, &usage);
		watched->heap_missed_growth = false;
		log_why_probed(round, watched);
	} else if (was_new_at(watched, round->time)) {
		error_destroy(error);
	} else {
		watched_log(watched, "cannot have %s: keeping the pages view",
			    gated ? "--fast" : "heap probes");
		message_warn(error);
	}
}

static void take_probes_off(const struct round *round, struct watched *watched,
			    enum probe_state state)
{
	error_destroy(tracer_choose_heap(round->tracer, watched->pid,
					 (struct heap_choice){ .wanted = false }));
	set_state(round, watched, state);
}

static void end_probes(const struct round *round, struct watched *watched, enum probe_state state,
		       const char *why)
{
	take_probes_off(round, watched, state);
	watched_log(watched, "%s: its heap probes are off", why);
	deaths_save_living(round->deaths, watched, OCCASION_FINAL);
}

/* Where a gate may take over, there is no reason to run up more debt than usual. */
static void hold_to_budget(const struct round *round, struct watched *watched)
{
	struct memory_usage usage = watched_usage(watched, round->time);
	bool is_gated = watched->probes == PROBES_FAST,
	     gate_is_next = !is_gated && watched->may_gate;

	usage.near_limit &= !gate_is_next;
	if (!duty_cycle_turn_must_end(&watched->duty_cycle, &round->limits, &usage))
		return;
	watched->was_too_hot = true;
	if (gate_is_next) {
		watched->duty_cycle.paid_at = 0;
		put_probes_on(round, watched);
		return;
	}
	take_probes_off(round, watched, PROBES_TOO_HOT);
	watched_log(watched, "is too hot for %s: keeping the pages view until its next turn",
		    is_gated ? "--fast" : "heap probes, and fast is not allowed");
}

static bool wants_probes(const struct watched *watched)
{
	return watched->heap == HEAP_ALWAYS ||
	       (watched->heap == HEAP_IF_GROWING &&
		(watched_is_growing(watched) || watched->is_restart));
}

/* NULL if it may keep them. */
static const char *reason_to_end_probes(const struct watched *watched)
{
	if (watched->heap == HEAP_NEVER)
		return "comes under a rule that forbids heap probes";
	if (!wants_probes(watched))
		return "is not growing";
	return watched->probes == PROBES_FAST && !watched->may_gate ? "may no longer have --fast"
								    : NULL;
}

/* Whether the reason that it has no probes has passed, or is old enough to be tried again. */
static bool is_outdated(const struct round *round, const struct watched *watched)
{
	struct memory_usage usage = watched_usage(watched, round->time);

	if (!wants_probes(watched) || watched->probes == PROBES_FORBIDDEN)
		return true;
	if (watched->probes == PROBES_TOO_HOT)
		return duty_cycle_turn_may_begin(&watched->duty_cycle, &round->limits, &usage);
	/* A new program may not have loaded its allocator when it was tried. */
	return watched->probes == PROBES_FAILED &&
	       round->time - watched->since >= (was_new_at(watched, watched->since)
							? QUICK_TICK_INTERVAL / 2
							: round->limits.calm_time);
}

/* Makes every change of state that needs no free slot. */
static void review(const struct round *round, struct watched *watched)
{
	if (probes_are_on(watched->probes)) {
		if (reason_to_end_probes(watched))
			end_probes(round, watched, PROBES_UNNEEDED, reason_to_end_probes(watched));
		else
			hold_to_budget(round, watched);
	} else if (watched->heap == HEAP_NEVER && watched_is_growing(watched)) {
		if (watched->probes != PROBES_FORBIDDEN)
			watched_log(watched,
				    "comes under [%s], which forbids heap probes: keeping the "
				    "pages view",
				    watched->rule->name);
		set_state(round, watched, PROBES_FORBIDDEN);
	} else if (watched->probes != PROBES_UNNEEDED && is_outdated(round, watched)) {
		/* Its last turn was not saved, as another was to follow. */
		if (watched->probes == PROBES_TOO_HOT && !wants_probes(watched))
			deaths_save_living(round->deaths, watched, OCCASION_FINAL);
		set_state(round, watched, PROBES_UNNEEDED);
	}
}

static bool is_candidate(const struct watched *watched)
{
	return wants_probes(watched) &&
	       (watched->probes == PROBES_UNNEEDED || watched->probes == PROBES_WAITING);
}

static int urgency(const struct watched *watched)
{
	return watched->forecast.near_limit ? 2 : watched->is_restart;
}

/* Among those of one urgency. For one near its limit, it is the share of its headroom that it takes
 * each second, so the one with the least time left is the fastest. */
static double speed(const struct watched *watched)
{
	struct memory_usage usage = watched_usage(watched, 0);

	return usage.near_limit ? usage.rate / (double)(usage.headroom + 1) : usage.rate;
}

static bool needs_them_more(const struct watched *left, const struct watched *right)
{
	return (COMPARE(urgency(left), urgency(right)) ?: COMPARE(speed(left), speed(right))) > 0;
}

/* Of the processes that come under one kind of rule. */
struct ranking {
	struct watched *best_candidate, *weakest_probed;
	size_t probed_count;
};

static struct ranking rank(const struct watched_list *all, enum heap_rule rule)
{
	struct ranking ranking = { 0 };

	for_each_watched(watched, all) {
		if (watched->heap != rule)
			continue;
		if (is_candidate(watched) &&
		    (!ranking.best_candidate || needs_them_more(watched, ranking.best_candidate)))
			ranking.best_candidate = watched;
		if (!probes_are_on(watched->probes))
			continue;
		ranking.probed_count++;
		if (!ranking.weakest_probed || needs_them_more(ranking.weakest_probed, watched))
			ranking.weakest_probed = watched;
	}
	return ranking;
}

/* Of two that are as urgent, the slower keeps its slot long enough to show something, so they
 * cannot swap at each tick. The faster does not wait if it would be dead by then. */
static bool outruns(const struct round *round, const struct watched *candidate,
		    const struct watched *probed)
{
	uint64_t least_time = GROWTH_STEPS * round->limits.period;

	if (urgency(candidate) != urgency(probed))
		return urgency(candidate) > urgency(probed);
	return speed(candidate) > OUTRUN_FACTOR * MAX(speed(probed), 0) &&
	       (round->time - probed->since >= least_time ||
		(candidate->forecast.near_limit && speed(candidate) * in_seconds(least_time) > 1));
}

static void assign_slots(const struct round *round, enum heap_rule rule)
{
	uint64_t slots = round->config->options.daemon.max_probed;

	for (;;) {
		struct ranking ranking = rank(round->all, rule);
		struct watched *candidate = ranking.best_candidate,
			       *probed = ranking.weakest_probed;

		if (candidate && ranking.probed_count < slots)
			put_probes_on(round, candidate);
		else if (probed &&
			 (ranking.probed_count > slots || (rule == HEAP_IF_GROWING && candidate &&
							   outruns(round, candidate, probed))))
			end_probes(round, probed, PROBES_WAITING,
				   "must give up its place, for max-probed");
		else
			return;
	}
}

void scheduler_update(const struct watched_list *all, const struct config *config,
		      struct deaths *deaths, uint64_t time)
{
	const struct round round = {
		all, config, deaths, deaths->shared->tracer, growth_limits_of(config), time
	};

	for_each_watched(watched, all)
		review(&round, watched);
	assign_slots(&round, HEAP_ALWAYS);
	assign_slots(&round, HEAP_IF_GROWING);
	for_each_watched(watched, all) {
		if (!is_candidate(watched) || watched->probes == PROBES_WAITING)
			continue;
		watched_log(
			watched,
			"must wait for heap probes, as max-probed is %s: keeping the pages view",
			format_count(config->options.daemon.max_probed).text);
		set_state(&round, watched, PROBES_WAITING);
	}
}
