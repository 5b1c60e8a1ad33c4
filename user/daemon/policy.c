#include "user/daemon/policy.h"

#include "user/daemon/allotment.h"

#include <string.h>

/* After a new high, a process is watched closely for this long. */
#define CLOSE_WATCH_TIME (10 * SECOND)

static void apply_rules(struct policy *policy, struct watched *watched)
{
	const struct process_rule *rule = config_rule_for(policy->config, watched->pid);

	watched->rule = rule;
	watched->heap = rule ? rule->heap : HEAP_IF_GROWING;
	watched->may_gate = rule && rule->has_fast ? rule->fast : policy->config->options.fast;
}

/* What held for the last program says nothing of the next. */
static void start_afresh(struct watched *watched, const struct sighting *sighting)
{
	watched->image = sighting->image;
	watched->found = sighting->time;
	watched->growth = (struct growth){ 0 };
	watched->climb = (struct climb){ 0 };
	watched->ceiling = 0;
	watched->is_next_life = watched->was_too_hot = false;
	cgroups_read(&watched->cgroups, sighting->process);
	if (!probes_are_on(watched->probes)) {
		watched->probes = PROBES_UNNEEDED;
		watched->turns = (struct turns){ 0 };
	}
}

static struct watched *watched_of(struct policy *policy, const struct sighting *sighting)
{
	if (*sighting->note)
		return *sighting->note;

	struct watched *watched = *sighting->note = NEW(struct watched);

	watched->pid = sighting->process->pid;
	LIST_INSERT_HEAD(&policy->all, watched, link);
	return watched;
}

static void watched_destroy(struct watched *watched)
{
	LIST_REMOVE(watched, link);
	cgroups_deinit(&watched->cgroups);
	free(watched);
}

static void check_for_next_life(struct policy *policy, struct watched *watched,
				const struct sighting *sighting)
{
	struct kills *kills = &policy->deaths.kills;
	uint64_t age = sighting->time - watched->found;

	if (watched->is_next_life) {
		watched->is_next_life = age < policy->config->options.daemon.calm_time;
	} else if (age < NEW_PROGRAM_TIME && kills_have_name(kills, watched->name)) {
		cgroups_read(&watched->cgroups, sighting->process);
		watched->is_next_life = kills_count_life(kills, policy->deaths.premises->tracer,
							 watched->name, watched->cgroups.unified);
	}
}

static bool needs_close_watch(const struct watched *watched, uint64_t time)
{
	return probes_are_on(watched->probes) || watched->climb.in_danger ||
	       time < watched->found + NEW_PROGRAM_TIME ||
	       (watched->climb.step_count && time < watched->climb.last.time + CLOSE_WATCH_TIME);
}

/* A process can move to another cgroup unseen, so the rules are read again each period. */
static bool see(void *context, const struct sighting *sighting)
{
	struct policy *policy = context;
	const struct log *log = &policy->deaths.premises->log;
	struct watched *watched = watched_of(policy, sighting);
	bool is_new = !watched->found || watched->image != sighting->image;
	bool is_renamed = strncmp(watched->name, sighting->name, sizeof(watched->name) - 1) != 0;

	if (is_new)
		start_afresh(watched, sighting);
	if (is_renamed)
		snprintf(watched->name, sizeof(watched->name), "%s", sighting->name);
	if (watched_follow(watched, sighting, growth_limits_of(policy->config), log) || is_new ||
	    is_renamed)
		apply_rules(policy, watched);
	check_for_next_life(policy, watched, sighting);
	if ((watched->heap == HEAP_ALWAYS || watched->is_next_life) &&
	    watched->probes == PROBES_UNNEEDED)
		process_read_service(sighting->process, watched->service, sizeof(watched->service));
	if (probes_are_on(watched->probes) && sighting->heap.wanted) {
		struct outlook outlook = watched_outlook(watched, sighting->time);

		turns_charge(&watched->turns, &outlook, sighting->overhead_debt);
	} else if (probes_are_on(watched->probes)) {
		watched_tell(watched, log, "has lost its heap probes: keeping the pages view");
		watched->probes = PROBES_FAILED;
		watched->since = sighting->time;
	}
	return needs_close_watch(watched, sighting->time);
}

static bool part(void *context, const struct sighting *sighting, struct ending ending)
{
	struct policy *policy = context;
	struct watched *watched = watched_of(policy, sighting);

	snprintf(watched->name, sizeof(watched->name), "%s", sighting->name);
	watched->image = sighting->image;

	bool is_saved = deaths_note(&policy->deaths, watched, ending, sighting->time);

	*sighting->note = NULL;
	watched_destroy(watched);
	return is_saved;
}

static void hear_of_victim(void *context, const struct victim *victim, uint64_t time)
{
	deaths_note_victim(&((struct policy *)context)->deaths, victim, time);
}

struct watcher policy_watcher(struct policy *policy)
{
	return (struct watcher){ see, part, hear_of_victim, policy };
}

void policy_deinit(struct policy *policy)
{
	for (struct watched *watched = LIST_FIRST(&policy->all), *next; watched; watched = next) {
		next = LIST_NEXT(watched, link);
		watched_destroy(watched);
	}
}

void policy_configure(struct policy *policy, const struct config *config)
{
	policy->config = config;
	for_each_watched(watched, policy) {
		apply_rules(policy, watched);
		/* It may have been reloaded to give them another chance. */
		if (watched->probes == PROBES_TOO_HOT || watched->probes == PROBES_FAILED) {
			watched->probes = PROBES_UNNEEDED;
			watched->turns.paid_at = watched->was_too_hot = 0;
		}
	}
}

static struct standing standing_of(const struct watched *watched, uint64_t time)
{
	struct outlook outlook = watched_outlook(watched, time);
	bool is_growing = watched_is_growing(watched);

	return (struct standing){
		.pid = watched->pid,
		.probes = watched->probes,
		.growing = is_growing,
		.rate = outlook.rate,
		.anonymous_bytes = watched->size.anonymous_bytes,
		.swap_bytes = watched->size.swap_bytes,
		.time_left = is_growing && watched->ceiling && outlook.rate > 0
				     ? (double)(outlook.room + 1) / outlook.rate
				     : 0,
	};
}

void policy_decide(struct policy *policy, uint64_t time)
{
	struct premises *premises = policy->deaths.premises;
	struct standings standings = { 0 };

	kills_forget_old(&policy->deaths.kills, premises->tracer, time);
	allotment_update(policy, time);
	policy->watches_closely = false;
	for_each_watched(watched, policy) {
		*APPEND(standings.all, standings.count) = standing_of(watched, time);
		policy->watches_closely |= needs_close_watch(watched, time);
	}
	board_post(&premises->board, standings);
}

void policy_save_suspects(struct policy *policy, enum occasion occasion)
{
	for_each_watched(watched, policy)
		if (watched_is_suspect(watched))
			deaths_save_living(&policy->deaths, watched, occasion);
}
