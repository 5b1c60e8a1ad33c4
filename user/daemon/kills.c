#include "user/daemon/kills.h"

#include "user/base/hash.h"

#include <ctype.h>
#include <string.h>

/* Long enough for a job that runs once a day. */
#define KILL_LIFETIME (2 * 24 * 3600 * SECOND)

static uint64_t hash_without_ids(const char *path)
{
	uint64_t hash = 0, word = 0;
	bool has_digit = false;

	for (const char *at = path ?: "";; at++) {
		if (isalnum((unsigned char)*at)) {
			word = hash_add(word, (unsigned char)*at);
			has_digit |= isdigit((unsigned char)*at) != 0;
			continue;
		}
		if (word && !has_digit)
			hash = hash_add(hash, word);
		if (!*at)
			return hash;
		word = has_digit = 0;
	}
}

bool kills_have_name(const struct kills *kills, const char *name)
{
	for (const struct kill *kill = kills->all; kill < kills->all + MAX_KILLS; kill++)
		if (kill->restarts_left && !strcmp(kill->name, name))
			return true;
	return false;
}

static struct kill *find(struct kills *kills, const char *name, const char *cgroup)
{
	uint64_t hash = hash_without_ids(cgroup);

	for (struct kill *kill = kills->all; kill < kills->all + MAX_KILLS; kill++)
		if (kill->restarts_left && kill->cgroup == hash && !strcmp(kill->name, name))
			return kill;
	return NULL;
}

static void forget(struct kills *kills, struct kill *kill)
{
	kill->restarts_left = 0;
	if (kill->time && !kills_have_name(kills, kill->name))
		tracer_expect(kills->tracer, kill->name, false);
	kill->time = 0;
}

void kills_remember(struct kills *kills, const char *name, const char *cgroup, uint64_t time)
{
	struct kill *oldest = kills->all;

	/* To the tracer, the empty name stands for every process. */
	if (!*name)
		return;
	for (struct kill *kill = kills->all; kill < kills->all + MAX_KILLS; kill++)
		if (kill->time < oldest->time)
			oldest = kill;

	struct kill *slot = find(kills, name, cgroup) ?: oldest;

	forget(kills, slot);
	*slot = (struct kill){ "", hash_without_ids(cgroup), time, RESTARTS_PER_KILL };
	snprintf(slot->name, sizeof(slot->name), "%s", name);
	tracer_expect(kills->tracer, name, true);
}

void kills_forget_old(struct kills *kills, uint64_t time)
{
	for (struct kill *kill = kills->all; kill < kills->all + MAX_KILLS; kill++)
		if (kill->restarts_left && time > kill->time + KILL_LIFETIME)
			forget(kills, kill);
}

bool kills_count_restart(struct kills *kills, const char *name, const char *cgroup)
{
	struct kill *kill = find(kills, name, cgroup);

	if (kill && !--kill->restarts_left)
		forget(kills, kill);
	return kill;
}
