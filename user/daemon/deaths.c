#include "user/daemon/deaths.h"

#include "user/base/hash.h"
#include "user/base/units.h"

#include <signal.h>

/* A process is large if it has this part of the machine's memory. */
#define LARGE_SHARE 100

static enum occasion occasion_of(struct ending ending)
{
	if (ending.reason == END_OOM)
		return OCCASION_OOM;
	return ending_is_violent(ending) ? OCCASION_CRASH : OCCASION_ENDED;
}

/* Killers in user space leave no mark on their victim, so they are told by the circumstances. Only
 * earlyoom tries SIGTERM first. It looks at the machine as a whole, and picks a large process. */
static bool was_killed_under_pressure(const struct watched *watched, struct ending ending,
				      uint64_t time)
{
	const struct cgroups none = { 0 };
	uint64_t bytes = watched_usage(watched, time).bytes;

	if (ending.reason != END_SIGNAL)
		return false;
	if (ending.code == SIGKILL)
		return memory_was_short("", &watched->cgroups, bytes);
	return ending.code == SIGTERM && bytes >= headroom_read("", &none).limit / LARGE_SHARE &&
	       memory_was_short("", &none, bytes);
}

/* A suspect is throttled apart from others of its name, which may die with it. */
static bool may_save(struct deaths *deaths, const struct save_request *request, const char *name,
		     uint64_t time)
{
	uint64_t key =
		hash_add_text(hash_add(hash_word(request->occasion), request->is_suspect), name);
	enum throttle_result result = throttle_ask(&deaths->throttle, key, time);

	if (result == THROTTLE_FIRST_REFUSAL)
		message_say("pid %d %s %s, like several of that name: saving only one a minute",
			    request->pid, name, request_verb(request));
	return result == THROTTLE_ALLOWED;
}

static bool enqueue(struct deaths *deaths, const struct save_request *request, const char *name)
{
	bool taken = saver_save(deaths->saver, request);

	if (!taken && !deaths->queue_was_full)
		message_say(
			"pid %d %s %s, but too many profiles are waiting: saving none until there "
			"is room",
			request->pid, name, request_verb(request));
	deaths->queue_was_full = !taken;
	return taken;
}

static struct save_request request_for(const struct watched *watched, enum occasion occasion)
{
	return (struct save_request){
		.occasion = occasion,
		.pid = watched->pid,
		.image = watched->image,
		.is_suspect = watched_is_suspect(watched),
		.heap_missed_growth = watched->heap_missed_growth,
	};
}

bool deaths_note(struct deaths *deaths, const struct watched *watched, struct ending ending,
		 uint64_t time)
{
	struct stats *stats = &deaths->shared->stats;
	struct save_request request = request_for(watched, occasion_of(ending));

	if (!deaths->saver || ending.reason == END_NOT_YET)
		return false;
	request.ending = ending;
	request.under_pressure = was_killed_under_pressure(watched, ending, time);
	if (request.occasion == OCCASION_ENDED && !request.is_suspect && !request.under_pressure)
		return false;
	stats->oom_kills += request.occasion == OCCASION_OOM;
	stats->pressure_kills += request.under_pressure;
	stats->crashes += request.occasion == OCCASION_CRASH;
	if (request.occasion == OCCASION_OOM || request.under_pressure)
		kills_remember(&deaths->kills, watched->name, watched->cgroups.unified, time);
	if (may_save(deaths, &request, watched->name, time) &&
	    enqueue(deaths, &request, watched->name))
		return true;
	stats->skipped_saves++;
	return false;
}

void deaths_note_victim(struct deaths *deaths, const struct victim *victim, uint64_t time)
{
	const struct save_request request = { .occasion = OCCASION_OOM, .pid = victim->pid };
	SCOPED char *service = service_of_cgroup(victim->cgroup);
	SCOPED char *subject = log_subject(victim->pid, victim->name, service);

	deaths->shared->stats.oom_kills++;
	kills_remember(&deaths->kills, victim->name, victim->cgroup, time);
	if (may_save(deaths, &request, victim->name, time))
		message_say(
			"%s %s after %s, before it was watched: it had %s of anonymous memory and "
			"%s in swap",
			subject, request_verb(&request), format_time(victim->age).text,
			format_size(victim->anonymous_bytes).text,
			format_size(victim->swapped_bytes).text);
}

void deaths_save_living(struct deaths *deaths, const struct watched *watched,
			enum occasion occasion)
{
	struct save_request request = request_for(watched, occasion);

	request.is_suspect = true; /* if only until a moment ago */
	if (!saver_save(deaths->saver, &request))
		deaths->shared->stats.skipped_saves++;
}
