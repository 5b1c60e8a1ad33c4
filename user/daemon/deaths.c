#include "user/daemon/deaths.h"

#include "user/base/clock.h"
#include "user/base/hash.h"

#include <signal.h>

static const int crash_signals[] = { SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE, SIGSYS, SIGTRAP };

static enum occasion occasion_of(struct ending ending)
{
	for (size_t i = 0; ending.reason == END_SIGNAL && i < ARRAY_SIZE(crash_signals); i++)
		if (ending.code == crash_signals[i])
			return OCCASION_CRASH;
	return ending.reason == END_OOM ? OCCASION_OOM : OCCASION_ENDED;
}

/* A suspect is throttled apart from its namesakes, which may die with it. */
static bool may_save(struct deaths *deaths, const struct save_request *request, const char *name)
{
	uint64_t key =
		hash_add_text(hash_add(hash_word(request->occasion), request->is_suspect), name);
	enum passage passage = throttle_ask(&deaths->throttle, key, now());

	if (passage == PASSAGE_CLOSES)
		log_line(&deaths->premises->log,
			 "pid %d %s %s, like several of that name: saving only one a minute",
			 request->pid, name, occasion_verb(request->occasion));
	return passage == PASSAGE_OPEN;
}

static bool enqueue(struct deaths *deaths, const struct save_request *request, const char *name)
{
	bool taken = clerk_save(deaths->clerk, request);

	if (!taken && !deaths->queue_was_full)
		log_line(&deaths->premises->log,
			 "pid %d %s %s, but too many profiles are waiting: saving none until there "
			 "is room",
			 request->pid, name, occasion_verb(request->occasion));
	deaths->queue_was_full = !taken;
	return taken;
}

bool deaths_note(struct deaths *deaths, const struct sighting *sighting, struct ending ending,
		 bool is_suspect)
{
	struct board *board = &deaths->premises->board;
	const struct save_request request = { occasion_of(ending), sighting->process->pid,
					      sighting->image, ending, is_suspect };

	if (!deaths->clerk || ending.reason == END_NOT_YET ||
	    (request.occasion == OCCASION_ENDED && !is_suspect))
		return false;
	board->oom_kills += request.occasion == OCCASION_OOM;
	board->crashes += request.occasion == OCCASION_CRASH;
	if (may_save(deaths, &request, sighting->name) && enqueue(deaths, &request, sighting->name))
		return true;
	board->skipped_saves++;
	return false;
}
