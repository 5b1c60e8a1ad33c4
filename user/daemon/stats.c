#include "user/daemon/stats.h"

#include "user/base/memory.h"

#define PROBE_STATE_WORD(name, word) word,
const char *const probe_state_words[] = { PROBE_STATES(PROBE_STATE_WORD) };

int process_state_compare(const void *left_state, const void *right_state)
{
	const struct process_state *left = left_state, *right = right_state;

	return COMPARE(right->growing, left->growing) ?:
	       COMPARE(probes_are_on(right->probes), probes_are_on(left->probes)) ?:
	       COMPARE(right->anonymous_bytes, left->anonymous_bytes) ?:
	       COMPARE(left->pid, right->pid);
}

DEFINE_ORDER(by_pid, struct process_state, it->pid)

struct process_state process_states_find(const struct process_states *states, int pid)
{
	struct process_state key = { .pid = pid };
	const struct process_state *found = SEARCH(&key, states->all, states->count, by_pid);

	return found ? *found : key;
}

void stats_publish(struct stats *stats, struct process_states states)
{
	pthread_mutex_lock(&stats->lock);
	free(stats->states.all);
	stats->states = states;
	pthread_mutex_unlock(&stats->lock);
}

struct process_states stats_copy_states(struct stats *stats)
{
	pthread_mutex_lock(&stats->lock);

	struct process_states copy = stats->states;
	size_t size = copy.count * sizeof(*copy.all);

	copy.all = copy.count ? xmemdup(copy.all, size, size) : NULL;
	pthread_mutex_unlock(&stats->lock);
	SORT(copy.all, copy.count, by_pid);
	return copy;
}
