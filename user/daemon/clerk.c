#include "user/daemon/clerk.h"

#include "user/base/clock.h"
#include "user/base/replace.h"
#include "user/base/threads.h"
#include "user/daemon/culprit.h"
#include "user/daemon/dump.h"
#include "user/saved/saved.h"

#include <string.h>

#define MAX_WAITING 256
#define MAX_ORDINARY_WAITING 32
#define TIDY_INTERVAL (10 * SECOND)

/* An image ends a while before its process is let go of, as a large one takes time to tear down. */
#define ENDED_IMAGE_LIFE (60 * SECOND)

struct duties {
	struct retention retention;
	struct dump_style dump;
};

struct clerk {
	struct premises *premises;
	pthread_t thread;

	pthread_mutex_t lock; /* of all that follows */
	pthread_cond_t work;
	struct duties duties;
	struct save_request waiting[MAX_WAITING];
	size_t waiting_count;
	bool dump_wanted, stopping;
	uint64_t next_tidy;
};

static bool is_meant(const struct image_snapshot *image, const void *context)
{
	const struct save_request *request = context;

	return request->ending.reason == END_NOT_YET ||
	       (image->facts.ended && image->facts.number == request->image);
}

static void write_saved(FILE *stream, const void *snapshot)
{
	saved_write(stream, snapshot);
}

const char *request_verb(const struct save_request *request)
{
	static const char *const verbs[OCCASION_COUNT] = {
		[OCCASION_OOM] = "was killed by the OOM killer",
		[OCCASION_CRASH] = "crashed",
		[OCCASION_ENDED] = "has ended",
	};

	return request->under_pressure ? "was killed while memory was short"
				       : verbs[request->occasion];
}

static char *describe(const struct save_request *request)
{
	const char *verb = request_verb(request);

	if (request->occasion == OCCASION_CRASH)
		return xasprintf(" %s with SIG%s", verb, sigabbrev_np(request->ending.code));
	return verb ? xasprintf(" %s", verb) : xstrdup("");
}

/* PATH stays NULL if the tracer no longer has the image. */
static struct error *write_profile(struct premises *premises, const struct save_request *request,
				   char **path, char **subject, bool *has_culprit)
{
	bool has_ended = request->ending.reason != END_NOT_YET;
	struct snapshot *snapshot = tracer_snapshot(
		premises->tracer, false,
		(struct scope){ .ended_since = has_ended ? 0 : ONLY_LIVING, .pid = request->pid });
	struct error *error = NULL;

	snapshot_keep_images(snapshot, is_meant, request);
	if (snapshot->image_count) {
		const struct image_facts *facts = &snapshot->images->facts;

		*subject = log_subject(facts->pid, facts->name, facts->service);
		*path = store_path_for(&premises->store, snapshot->wall_time, request->occasion,
				       facts->name, facts->pid);
		tracer_name(premises->tracer, snapshot);
		*has_culprit = culprit_check(snapshot, request);
		snapshot->final = has_ended;
		error = file_replace(*path, write_saved, snapshot);
	}
	tracer_release(premises->tracer, snapshot);
	return error;
}

static struct error *prune(struct premises *premises, struct retention retention,
			   const char *newest)
{
	premises->board.kept_bytes = store_prune(&premises->store, retention, time(NULL), newest);
	if (newest && access(newest, F_OK))
		return error_new("Raise keep-size.", "%s alone is larger than keep-size", newest);
	return NULL;
}

static void save(struct premises *premises, const struct save_request *request,
		 struct retention retention)
{
	SCOPED char *path = NULL, *subject = NULL, *event = describe(request);
	bool has_culprit = true;
	struct error *error = write_profile(premises, request, &path, &subject, &has_culprit);

	if (!path && request->ending.reason == END_NOT_YET)
		return;
	if (!path)
		error = error_new("Raise max-memory.", "there was no room to keep its figures");
	error = error ?: prune(premises, retention, path);
	if (!error) {
		premises->board.saved[request->occasion]++;
		log_line(&premises->log, "%s%s: saved %s", subject, event, path);
		if (!has_culprit)
			log_line(&premises->log, "%s has no stack there that explains its memory",
				 subject);
		return;
	}
	premises->board.failed_saves++;
	subject = subject ?: xasprintf("pid %d", request->pid);
	log_line(&premises->log, "%s%s: no profile was saved", subject, event);
	premises->log.warn(error);
}

static int urgency(const struct save_request *request)
{
	return 2 * (request->ending.reason != END_NOT_YET) + request->is_suspect;
}

static struct save_request take_most_urgent(struct clerk *clerk)
{
	size_t best = 0;

	for (size_t i = 1; i < clerk->waiting_count; i++)
		if (urgency(&clerk->waiting[i]) > urgency(&clerk->waiting[best]))
			best = i;

	struct save_request request = clerk->waiting[best];

	memmove(&clerk->waiting[best], &clerk->waiting[best + 1],
		(--clerk->waiting_count - best) * sizeof(request));
	return request;
}

/* The lock is held before and after, but not during the work. */
static void do_next(struct clerk *clerk)
{
	struct premises *premises = clerk->premises;
	struct duties duties = clerk->duties;
	uint64_t time = now();

	if (clerk->waiting_count) {
		struct save_request request = take_most_urgent(clerk);

		pthread_mutex_unlock(&clerk->lock);
		save(premises, &request, duties.retention);
	} else if (time >= clerk->next_tidy) {
		clerk->next_tidy = time + TIDY_INTERVAL;
		pthread_mutex_unlock(&clerk->lock);
		tracer_forget(premises->tracer, time - MIN(time, ENDED_IMAGE_LIFE));
		error_destroy(prune(premises, duties.retention, NULL));
	} else {
		clerk->dump_wanted = false;
		pthread_mutex_unlock(&clerk->lock);
		dump_top(premises, &duties.dump);
	}
	pthread_mutex_lock(&clerk->lock);
}

static void *run(void *context)
{
	struct clerk *clerk = context;

	pthread_mutex_lock(&clerk->lock);
	while (clerk->waiting_count || !clerk->stopping) {
		struct timespec until = { (time_t)(clerk->next_tidy / SECOND),
					  (long)(clerk->next_tidy % SECOND) };

		if (clerk->waiting_count || clerk->dump_wanted || now() >= clerk->next_tidy)
			do_next(clerk);
		else
			pthread_cond_clockwait(&clerk->work, &clerk->lock, CLOCK_MONOTONIC, &until);
	}
	pthread_mutex_unlock(&clerk->lock);
	return NULL;
}

static void wake_and_unlock(struct clerk *clerk)
{
	pthread_cond_signal(&clerk->work);
	pthread_mutex_unlock(&clerk->lock);
}

void clerk_configure(struct clerk *clerk, const struct options *options)
{
	pthread_mutex_lock(&clerk->lock);
	clerk->duties = (struct duties){
		{ options->daemon.keep_size, options->daemon.keep_age },
		{ options->top, options->selection.sort, options->format, options->style },
	};
	clerk->next_tidy = 0;
	wake_and_unlock(clerk);
}

struct error *clerk_start(struct premises *premises, const struct options *options,
			  struct clerk **out)
{
	struct clerk *clerk = NEW(struct clerk);

	clerk->premises = premises;
	clerk_configure(clerk, options);

	struct error *error = thread_start(&clerk->thread, "allocbpf-clerk", run, clerk);

	if (error)
		free(clerk);
	else
		*out = clerk;
	return error;
}

void clerk_stop(struct clerk *clerk)
{
	if (!clerk)
		return;
	pthread_mutex_lock(&clerk->lock);
	clerk->stopping = true;
	wake_and_unlock(clerk);
	pthread_join(clerk->thread, NULL);
	free(clerk);
}

static bool is_waiting(const struct clerk *clerk, const struct save_request *request)
{
	for (size_t i = 0; i < clerk->waiting_count; i++)
		if (clerk->waiting[i].pid == request->pid &&
		    clerk->waiting[i].occasion == request->occasion)
			return true;
	return false;
}

bool clerk_save(struct clerk *clerk, const struct save_request *request)
{
	pthread_mutex_lock(&clerk->lock);

	bool has_room =
		clerk->waiting_count < (request->is_suspect ? MAX_WAITING : MAX_ORDINARY_WAITING);

	if (has_room && !is_waiting(clerk, request))
		clerk->waiting[clerk->waiting_count++] = *request;
	wake_and_unlock(clerk);
	return has_room;
}

void clerk_dump(struct clerk *clerk)
{
	pthread_mutex_lock(&clerk->lock);
	clerk->dump_wanted = true;
	wake_and_unlock(clerk);
}
