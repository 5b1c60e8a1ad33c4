#include "user/daemon/policy.h"

#include "user/daemon/scheduler.h"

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
static void reset_after_exec(struct watched *watched, const struct target_status *status)
{
	watched->image = status->image;
	watched->found = status->time;
	watched->growth = (struct growth){ 0 };
	watched->forecast = (struct forecast){ 0 };
	watched->ceiling = 0;
	watched->is_restart = watched->was_too_hot = false;
	cgroups_read(&watched->cgroups, status->process);
	if (!probes_are_on(watched->probes)) {
		watched->probes = PROBES_UNNEEDED;
		watched->duty_cycle = (struct duty_cycle){ 0 };
	}
}

static struct watched *watched_of(struct policy *policy, const struct target_status *status)
{
	if (*status->note)
		return *status->note;

	struct watched *watched = *status->note = NEW(struct watched);

	watched->pid = status->process->pid;
	LIST_INSERT_HEAD(&policy->all, watched, link);
	return watched;
}

static void check_for_restart(struct policy *policy, struct watched *watched,
			      const struct target_status *status)
{
	struct kills *kills = &policy->deaths.kills;
	uint64_t age = status->time - watched->found;

	if (watched->is_restart) {
		watched->is_restart = age < policy->config->options.daemon.calm_time;
	} else if (age < NEW_PROGRAM_TIME && kills_have_name(kills, watched->name)) {
		cgroups_read(&watched->cgroups, status->process);
		watched->is_restart =
			kills_count_restart(kills, watched->name, watched->cgroups.unified);
	}
}

static bool needs_close_watch(const struct watched *watched, uint64_t time)
{
	return probes_are_on(watched->probes) || watched->forecast.near_limit ||
	       time < watched->found + NEW_PROGRAM_TIME ||
	       (watched->forecast.step_count &&
		time < watched->forecast.last.time + CLOSE_WATCH_TIME);
}

/* A process can move to another cgroup unseen, so the rules are read again each period. */
static bool on_tick(void *context, const struct target_status *status)
{
	struct policy *policy = context;
	struct watched *watched = watched_of(policy, status);
	bool is_new = !watched->found || watched->image != status->image;
	bool is_renamed = strncmp(watched->name, status->name, sizeof(watched->name) - 1) != 0;

	if (is_new)
		reset_after_exec(watched, status);
	if (is_renamed)
		snprintf(watched->name, sizeof(watched->name), "%s", status->name);
	if (watched_follow(watched, status, growth_limits_of(policy->config)) || is_new ||
	    is_renamed)
		apply_rules(policy, watched);
	check_for_restart(policy, watched, status);
	if ((watched->heap == HEAP_ALWAYS || watched->is_restart) &&
	    watched->probes == PROBES_UNNEEDED)
		process_read_service(status->process, watched->service, sizeof(watched->service));
	if (probes_are_on(watched->probes) && status->heap.wanted) {
		struct memory_usage usage = watched_usage(watched, status->time);

		duty_cycle_charge(&watched->duty_cycle, &usage, status->overhead_debt);
	} else if (probes_are_on(watched->probes)) {
		watched_log(watched, "has lost its heap probes: keeping the pages view");
		watched->probes = PROBES_FAILED;
		watched->since = status->time;
	}
	return needs_close_watch(watched, status->time);
}

static bool on_detach(void *context, const struct target_status *status, struct ending ending)
{
	struct policy *policy = context;
	struct watched *watched = watched_of(policy, status);

	snprintf(watched->name, sizeof(watched->name), "%s", status->name);
	watched->image = status->image;

	bool is_saved = deaths_note(&policy->deaths, watched, ending, status->time);

	*status->note = NULL;
	LIST_REMOVE(watched, link);
	cgroups_deinit(&watched->cgroups);
	free(watched);
	return is_saved;
}

static void on_oom_victim(void *context, const struct victim *victim, uint64_t time)
{
	deaths_note_victim(&((struct policy *)context)->deaths, victim, time);
}

struct watcher policy_watcher(struct policy *policy)
{
	return (struct watcher){ on_tick, on_detach, on_oom_victim, policy };
}

void policy_configure(struct policy *policy, const struct config *config)
{
	policy->config = config;
	for_each_watched(watched, &policy->all) {
		apply_rules(policy, watched);
		/* It may have been reloaded to give them another chance. */
		if (watched->probes == PROBES_TOO_HOT || watched->probes == PROBES_FAILED) {
			watched->probes = PROBES_UNNEEDED;
			watched->duty_cycle.paid_at = watched->was_too_hot = 0;
		}
	}
}

static struct process_state state_of(const struct watched *watched, uint64_t time)
{
	struct memory_usage usage = watched_usage(watched, time);
	bool is_growing = watched_is_growing(watched);

	return (struct process_state){
		.pid = watched->pid,
		.probes = watched->probes,
		.growing = is_growing,
		.rate = usage.rate,
		.anonymous_bytes = watched->size.anonymous_bytes,
		.swap_bytes = watched->size.swap_bytes,
		.time_left = is_growing && watched->ceiling && usage.rate > 0
				     ? (double)(usage.headroom + 1) / usage.rate
				     : 0,
	};
}

void policy_decide(struct policy *policy, uint64_t time)
{
	struct process_states states = { 0 };

	kills_forget_old(&policy->deaths.kills, time);
	scheduler_update(&policy->all, policy->config, &policy->deaths, time);
	policy->watches_closely = false;
	for_each_watched(watched, &policy->all) {
		*APPEND(states.all, states.count) = state_of(watched, time);
		policy->watches_closely |= needs_close_watch(watched, time);
	}
	stats_publish(&policy->deaths.shared->stats, states);
}

void policy_save_suspects(struct policy *policy, enum occasion occasion)
{
	for_each_watched(watched, &policy->all)
		if (watched_is_suspect(watched))
			deaths_save_living(&policy->deaths, watched, occasion);
}
