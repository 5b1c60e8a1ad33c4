#include "user/daemon/kills.h"

#include "user/base/hash.h"

#include <ctype.h>
#include <string.h>

/* Long enough for a job that runs once a day. */
#define MEMORY_SPAN (2 * 24 * 3600 * SECOND)

#define for_each_kill(each, kills)                                                               \
	for (__auto_type(each) = (kills)->all; (each) < (kills)->all + ARRAY_SIZE((kills)->all); \
	     (each)++)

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
	for_each_kill(kill,
		      kills) if (kill->restarts_left && !strcmp(kill->name, name)) return true;
	return false;
}

static struct kill *find(struct kills *kills, const char *name, const char *cgroup)
{
	uint64_t hash = hash_without_ids(cgroup);

	for_each_kill(kill, kills) if (kill->restarts_left && kill->cgroup == hash &&
				       !strcmp(kill->name, name)) return kill;
	return NULL;
}

static void forget(struct kills *kills, struct tracer *tracer, struct kill *kill)
{
	kill->restarts_left = 0;
	if (kill->time && !kills_have_name(kills, kill->name))
		tracer_expect(tracer, kill->name, false);
	kill->time = 0;
}

void kills_remember(struct kills *kills, struct tracer *tracer, const char *name,
		    const char *cgroup, uint64_t time)
{
	struct kill *oldest = kills->all;

	/* To the tracer, the empty name stands for every process. */
	if (!*name)
		return;
	for_each_kill(kill, kills) if (kill->time < oldest->time) oldest = kill;

	struct kill *place = find(kills, name, cgroup) ?: oldest;

	forget(kills, tracer, place);
	*place = (struct kill){ "", hash_without_ids(cgroup), time, RESTARTS_PER_KILL };
	snprintf(place->name, sizeof(place->name), "%s", name);
	tracer_expect(tracer, name, true);
}

void kills_forget_old(struct kills *kills, struct tracer *tracer, uint64_t time)
{
	for_each_kill(kill, kills) if (kill->restarts_left && time > kill->time + MEMORY_SPAN)
		forget(kills, tracer, kill);
}

bool kills_count_restart(struct kills *kills, struct tracer *tracer, const char *name,
			 const char *cgroup)
{
	struct kill *kill = find(kills, name, cgroup);

	if (kill && !--kill->restarts_left)
		forget(kills, tracer, kill);
	return kill;
}
