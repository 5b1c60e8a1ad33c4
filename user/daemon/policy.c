#include "user/daemon/policy.h"

#include "user/base/clock.h"
#include "user/base/units.h"
#include "user/daemon/growth.h"

#include <stdarg.h>
#include <string.h>

/* One that waits takes the place of one that grows this many times more slowly. */
#define OUTRUN_FACTOR 2

/* What is known of one process. */
struct watched {
	int pid;
	unsigned image;
	char name[THREAD_NAME_SIZE];
	char service[SERVICE_NAME_SIZE];
	uint64_t anonymous_bytes;
	struct growth growth;

	const struct process_rule *rule; /* or NULL */
	enum heap_rule heap;
	bool may_gate;

	enum probe_state probes;
	uint64_t since; /* they have been in that state */
	LIST_ENTRY(watched) link;
};

#define for_each_watched(each, policy)                                     \
	for (struct watched * (each) = LIST_FIRST(&(policy)->all); (each); \
	     (each) = LIST_NEXT(each, link))

PRINTF_LIKE(3)
static void tell(const struct policy *policy, const struct watched *watched, const char *format,
		 ...)
{
	va_list arguments;

	va_start(arguments, format);
	SCOPED char *text = xvasprintf(format, arguments);
	va_end(arguments);

	SCOPED char *subject = log_subject(watched->pid, watched->name, watched->service);

	log_line(&policy->deaths.premises->log, "%s %s", subject, text);
}

static void enter(struct watched *watched, enum probe_state state)
{
	watched->probes = state;
	watched->since = now();
}

static bool is_suspect(const struct watched *watched)
{
	return watched->growth.growing || probes_are_on(watched->probes);
}

static void save(struct policy *policy, const struct watched *watched, enum occasion occasion)
{
	const struct save_request request = { occasion, watched->pid, .is_suspect = true };

	if (!clerk_save(policy->deaths.clerk, &request))
		policy->deaths.premises->board.skipped_saves++;
}

static void put_probes_on(struct policy *policy, struct watched *watched, bool gated)
{
	const struct premises *premises = policy->deaths.premises;
	uint64_t sample_bytes = policy->config->options.sample_bytes
					?: gated ? DEFAULT_SAMPLE_BYTES
						 : 0;
	struct error *error = tracer_choose_heap(premises->tracer, watched->pid,
						 (struct heap_choice){ true, gated, sample_bytes });

	enter(watched, error ? PROBES_FAILED : gated ? PROBES_FAST : PROBES_ON);
	if (error) {
		tell(policy, watched, "cannot have %s: keeping the pages view",
		     gated ? "--fast" : "heap probes");
		premises->log.warn(error);
	} else if (gated) {
		tell(policy, watched, "is too hot for heap probes: tracing its heap with --fast");
	} else if (watched->heap == HEAP_ALWAYS) {
		tell(policy, watched, "comes under [%s]: tracing its heap", watched->rule->name);
	} else {
		tell(policy, watched, "is growing: tracing its heap");
	}
}

static void take_probes_off(struct policy *policy, struct watched *watched, enum probe_state state,
			    const char *why)
{
	error_destroy(tracer_choose_heap(policy->deaths.premises->tracer, watched->pid,
					 (struct heap_choice){ .wanted = false }));
	enter(watched, state);
	tell(policy, watched, "%s: its heap probes are off", why);
	save(policy, watched, OCCASION_FINAL);
}

/* The tracer has taken the probes off already. */
static void cool(struct policy *policy, struct watched *watched)
{
	if (watched->probes == PROBES_ON && watched->may_gate) {
		put_probes_on(policy, watched, true);
		return;
	}
	tell(policy, watched, "is too hot for %s: keeping the pages view",
	     watched->probes == PROBES_ON ? "heap probes, and fast is not allowed" : "--fast");
	enter(watched, PROBES_TOO_HOT);
}

static void apply_rules(struct policy *policy, struct watched *watched)
{
	const struct process_rule *rule = config_rule_for(policy->config, watched->pid);

	watched->rule = rule;
	watched->heap = rule ? rule->heap : HEAP_IF_GROWING;
	watched->may_gate = rule && rule->has_fast ? rule->fast : policy->config->options.fast;
}

/* True if a period has ended. */
static bool follow_growth(struct policy *policy, struct watched *watched,
			  const struct sighting *sighting)
{
	const struct daemon_options *options = &policy->config->options.daemon;
	const struct growth_limits limits = { options->growth_period, options->growth_size,
					      options->calm_time };
	bool was_growing = watched->growth.growing;

	watched->anonymous_bytes = sighting->size.anonymous_bytes;
	if (!growth_see(&watched->growth, &limits, now(), watched->anonymous_bytes))
		return false;
	if (watched->growth.growing == was_growing)
		return true;
	process_read_service(sighting->process, watched->service, sizeof(watched->service));
	if (was_growing)
		tell(policy, watched, "has stopped growing, at %s",
		     format_size(watched->anonymous_bytes).text);
	else
		tell(policy, watched, "grows steadily: it has %s, %s a minute",
		     format_size(watched->anonymous_bytes).text,
		     format_change((int64_t)(60 * watched->growth.rate)).text);
	return true;
}

static struct watched *watched_of(struct policy *policy, const struct sighting *sighting)
{
	if (*sighting->note)
		return *sighting->note;

	struct watched *watched = *sighting->note = NEW(struct watched);

	watched->pid = sighting->process->pid;
	watched->image = sighting->image;
	snprintf(watched->name, sizeof(watched->name), "%s", sighting->name);
	LIST_INSERT_HEAD(&policy->all, watched, link);
	apply_rules(policy, watched);
	return watched;
}

/* What held for the last program says nothing of the next. */
static void start_afresh(struct watched *watched, unsigned image)
{
	watched->image = image;
	watched->growth = (struct growth){ 0 };
	if (!probes_are_on(watched->probes))
		enter(watched, PROBES_UNNEEDED);
}

/* A process can move to another cgroup unseen, so the rules are read again each period. */
static void see(void *context, const struct sighting *sighting)
{
	struct policy *policy = context;
	struct watched *watched = watched_of(policy, sighting);
	bool is_other = watched->image != sighting->image ||
			strncmp(watched->name, sighting->name, sizeof(watched->name) - 1) != 0;

	if (watched->image != sighting->image)
		start_afresh(watched, sighting->image);
	if (is_other)
		snprintf(watched->name, sizeof(watched->name), "%s", sighting->name);
	if (follow_growth(policy, watched, sighting) || is_other)
		apply_rules(policy, watched);
	if (watched->heap == HEAP_ALWAYS && watched->probes == PROBES_UNNEEDED)
		process_read_service(sighting->process, watched->service, sizeof(watched->service));
	if (!probes_are_on(watched->probes) || sighting->heap.wanted)
		return;
	if (sighting->too_hot) {
		cool(policy, watched);
	} else {
		tell(policy, watched, "has lost its heap probes: keeping the pages view");
		enter(watched, PROBES_FAILED);
	}
}

static bool part(void *context, const struct sighting *sighting, struct ending ending)
{
	struct policy *policy = context;
	SCOPED struct watched *watched = *sighting->note;

	*sighting->note = NULL;
	if (watched)
		LIST_REMOVE(watched, link);
	return deaths_note(&policy->deaths, sighting, ending, watched && is_suspect(watched));
}

struct watcher policy_watcher(struct policy *policy)
{
	return (struct watcher){ see, part, policy };
}

void policy_deinit(struct policy *policy)
{
	while (!LIST_EMPTY(&policy->all)) {
		SCOPED struct watched *watched = LIST_FIRST(&policy->all);

		LIST_REMOVE(watched, link);
	}
}

void policy_configure(struct policy *policy, const struct config *config)
{
	policy->config = config;
	for_each_watched(watched, policy) {
		apply_rules(policy, watched);
		/* It may have been reloaded to give them another chance. */
		if (watched->probes == PROBES_TOO_HOT || watched->probes == PROBES_FAILED)
			enter(watched, PROBES_UNNEEDED);
	}
}

static bool wants_probes(const struct watched *watched)
{
	return watched->heap == HEAP_ALWAYS ||
	       (watched->heap == HEAP_IF_GROWING && watched->growth.growing);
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
static bool is_outdated(const struct watched *watched, uint64_t calm_time)
{
	if (watched->probes == PROBES_TOO_HOT || watched->probes == PROBES_FAILED)
		return !wants_probes(watched) || now() - watched->since >= calm_time;
	return watched->probes == PROBES_FORBIDDEN ||
	       (watched->probes == PROBES_WAITING && !wants_probes(watched));
}

/* Makes every change of state that needs no free place. */
static void review(struct policy *policy, struct watched *watched)
{
	if (probes_are_on(watched->probes)) {
		if (reason_to_end_probes(watched))
			take_probes_off(policy, watched, PROBES_UNNEEDED,
					reason_to_end_probes(watched));
	} else if (watched->heap == HEAP_NEVER && watched->growth.growing) {
		if (watched->probes != PROBES_FORBIDDEN)
			tell(policy, watched,
			     "comes under [%s], which forbids heap probes: keeping the pages view",
			     watched->rule->name);
		enter(watched, PROBES_FORBIDDEN);
	} else if (is_outdated(watched, policy->config->options.daemon.calm_time)) {
		enter(watched, PROBES_UNNEEDED);
	}
}

static bool is_candidate(const struct watched *watched)
{
	return wants_probes(watched) &&
	       (watched->probes == PROBES_UNNEEDED || watched->probes == PROBES_WAITING);
}

/* Of the processes that want probes for one reason. */
struct contest {
	struct watched *fastest_candidate, *slowest_probed;
	size_t probed_count;
};

static struct contest survey(const struct policy *policy, enum heap_rule reason)
{
	struct contest contest = { 0 };

	for_each_watched(watched, policy) {
		struct watched *fastest = contest.fastest_candidate,
			       *slowest = contest.slowest_probed;

		if (watched->heap != reason)
			continue;
		if (is_candidate(watched) &&
		    (!fastest || watched->growth.rate > fastest->growth.rate))
			contest.fastest_candidate = watched;
		if (!probes_are_on(watched->probes))
			continue;
		contest.probed_count++;
		if (!slowest || watched->growth.rate < slowest->growth.rate)
			contest.slowest_probed = watched;
	}
	return contest;
}

/* The slower keeps its place long enough to show something, so two cannot take turns each tick. */
static bool outruns(const struct watched *candidate, const struct watched *probed, uint64_t period)
{
	return candidate && probed && now() - probed->since >= GROWTH_STEPS * period &&
	       candidate->growth.rate > OUTRUN_FACTOR * MAX(probed->growth.rate, 0);
}

static void allot(struct policy *policy, enum heap_rule reason)
{
	const struct daemon_options *options = &policy->config->options.daemon;

	for (;;) {
		struct contest contest = survey(policy, reason);
		struct watched *candidate = contest.fastest_candidate,
			       *probed = contest.slowest_probed;

		if (candidate && contest.probed_count < options->max_probed) {
			put_probes_on(policy, candidate, false);
		} else if (probed && (contest.probed_count > options->max_probed ||
				      (reason == HEAP_IF_GROWING &&
				       outruns(candidate, probed, options->growth_period)))) {
			take_probes_off(policy, probed, PROBES_WAITING,
					"must give up its place, for max-probed");
		} else {
			return;
		}
	}
}

static void post_standings(struct policy *policy)
{
	struct standings standings = { 0 };

	policy->has_probes = false;
	for_each_watched(watched, policy) {
		*APPEND(standings.all, standings.count) = (struct standing){
			watched->pid,	      watched->probes,		watched->growth.growing,
			watched->growth.rate, watched->anonymous_bytes,
		};
		policy->has_probes |= probes_are_on(watched->probes);
	}
	board_post(&policy->deaths.premises->board, standings);
}

void policy_decide(struct policy *policy)
{
	for_each_watched(watched, policy)
		review(policy, watched);
	allot(policy, HEAP_ALWAYS);
	allot(policy, HEAP_IF_GROWING);
	for_each_watched(watched, policy) {
		if (!is_candidate(watched) || watched->probes == PROBES_WAITING)
			continue;
		tell(policy, watched,
		     "must wait for heap probes, as max-probed is %s: keeping the pages view",
		     format_count(policy->config->options.daemon.max_probed).text);
		enter(watched, PROBES_WAITING);
	}
	post_standings(policy);
}

void policy_save_suspects(struct policy *policy, enum occasion occasion)
{
	for_each_watched(watched, policy)
		if (is_suspect(watched))
			save(policy, watched, occasion);
}
