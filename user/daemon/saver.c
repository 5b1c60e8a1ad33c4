#include "user/daemon/saver.h"

#include "user/base/clock.h"
#include "user/base/threads.h"
#include "user/daemon/dump.h"
#include "user/daemon/unexplained.h"
#include "user/saved/saved.h"

#include <string.h>

#define MAX_WAITING 256
#define MAX_ORDINARY_WAITING 32
#define TIDY_INTERVAL (10 * SECOND)

/* An image ends a while before the tracer detaches from it, as a large one takes time to tear down.
 */
#define ENDED_IMAGE_LIFE (60 * SECOND)

struct saver_settings {
	struct retention retention;
	struct dump_style dump;
};

struct saver {
	struct shared_state *shared;
	struct worker worker;
	atomic_bool dump_wanted, stopping;

	pthread_mutex_t lock; /* of all that follows */
	struct saver_settings settings;
	struct save_request waiting[MAX_WAITING];
	size_t waiting_count;
	uint64_t next_tidy;
};

static bool is_meant(const struct image_snapshot *image, const void *context)
{
	const struct save_request *request = context;

	return request->ending.reason == END_NOT_YET ||
	       (image->facts.ended && image->facts.number == request->image);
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

/* PATH stays NULL if the profile has dropped the image. */
static struct error *write_profile(struct shared_state *shared, const struct save_request *request,
				   char **path, char **subject, bool *is_explained)
{
	bool has_ended = request->ending.reason != END_NOT_YET;
	struct snapshot *snapshot = ingest_snapshot(
		shared->ingest, false,
		(struct scope){ .ended_since = has_ended ? 0 : ONLY_LIVING, .pid = request->pid });
	bool has_dropped_heap = false;

	snapshot->final = has_ended;
	for_each_image(image, snapshot) {
		if (request->heap_missed_growth && is_meant(image, request) &&
		    image_has_view(image, VIEW_HEAP)) {
			image_drop_view(image, VIEW_HEAP);
			has_dropped_heap = true;
		}
	}

	SCOPED_SELECTION struct selection *selection = selection_create(snapshot);

	selection_keep_images(selection, is_meant, request);
	if (!selection->image_count)
		return NULL;

	const struct image_facts *facts = &selection->images->image->facts;

	*subject = log_subject(facts->pid, facts->name, facts->service);
	*path = store_path_for(&shared->store, snapshot->wall_time, request->occasion, facts->name,
			       facts->pid);
	ingest_name(shared->ingest, selection);
	*is_explained = explain_or_demote(
		selection, request->occasion == OCCASION_OOM || request->under_pressure,
		has_dropped_heap);
	return saved_write_file(*path, selection);
}

static struct error *prune(struct shared_state *shared, struct retention retention,
			   const char *newest)
{
	shared->stats.kept_bytes = store_prune(&shared->store, retention, time(NULL), newest);
	if (newest && access(newest, F_OK))
		return error_new("Raise keep-size.", "%s alone is larger than keep-size", newest);
	return NULL;
}

static void save(struct shared_state *shared, const struct save_request *request,
		 struct retention retention)
{
	SCOPED char *path = NULL, *subject = NULL, *event = describe(request);
	bool is_explained = true;
	struct error *error = write_profile(shared, request, &path, &subject, &is_explained);

	if (!path && request->ending.reason == END_NOT_YET)
		return;
	if (!path)
		error = error_new("Raise max-memory.", "there was no room to keep its figures");
	error = error ?: prune(shared, retention, path);
	if (!error) {
		shared->stats.saved[request->occasion]++;
		message_say("%s%s: saved %s", subject, event, path);
		if (!is_explained)
			message_say("%s has no stack there that explains its memory", subject);
		return;
	}
	shared->stats.failed_saves++;
	subject = subject ?: xasprintf("pid %d", request->pid);
	message_say("%s%s: no profile was saved", subject, event);
	message_warn(error);
}

static int urgency(const struct save_request *request)
{
	return 2 * (request->ending.reason != END_NOT_YET) + request->is_suspect;
}

static struct save_request take_most_urgent(struct saver *saver)
{
	size_t best = 0;

	for (size_t i = 1; i < saver->waiting_count; i++)
		if (urgency(&saver->waiting[i]) > urgency(&saver->waiting[best]))
			best = i;

	struct save_request request = saver->waiting[best];

	memmove(&saver->waiting[best], &saver->waiting[best + 1],
		(--saver->waiting_count - best) * sizeof(request));
	return request;
}

/* The lock is held before and after, but not during the work. */
static void do_next(struct saver *saver)
{
	struct shared_state *shared = saver->shared;
	struct saver_settings settings = saver->settings;
	uint64_t time = now(), next_tidy = saver->next_tidy;

	if (saver->waiting_count) {
		struct save_request request = take_most_urgent(saver);

		pthread_mutex_unlock(&saver->lock);
		save(shared, &request, settings.retention);
	} else if (time >= next_tidy) {
		saver->next_tidy = time + TIDY_INTERVAL;
		pthread_mutex_unlock(&saver->lock);
		ingest_send(shared->ingest,
			    (struct message){ MESSAGE_FORGET,
					      .time = time - MIN(time, ENDED_IMAGE_LIFE) });
		error_destroy(prune(shared, settings.retention, NULL));
	} else if (atomic_exchange(&saver->dump_wanted, false)) {
		pthread_mutex_unlock(&saver->lock);
		dump_top(shared, &settings.dump);
	} else {
		pthread_mutex_unlock(&saver->lock);
		worker_sleep(&saver->worker, next_tidy, -1);
	}
	pthread_mutex_lock(&saver->lock);
}

static void *run(void *context)
{
	struct saver *saver = context;

	pthread_mutex_lock(&saver->lock);
	while (saver->waiting_count || !saver->stopping)
		do_next(saver);
	pthread_mutex_unlock(&saver->lock);
	return NULL;
}

void saver_configure(struct saver *saver, const struct options *options)
{
	pthread_mutex_lock(&saver->lock);
	saver->settings = (struct saver_settings){
		{ options->daemon.keep_size, options->daemon.keep_age },
		{ options->top, options->criteria.sort, options->format, options->style },
	};
	saver->next_tidy = 0;
	pthread_mutex_unlock(&saver->lock);
	worker_wake(&saver->worker);
}

struct error *saver_start(struct shared_state *shared, struct saver **out)
{
	struct saver *saver = NEW(struct saver);

	saver->shared = shared;
	saver->next_tidy = NEVER;

	struct error *error = worker_start(&saver->worker, "allocbpf-saver", run, saver);

	if (error)
		free(saver);
	else
		*out = saver;
	return error;
}

void saver_stop(struct saver *saver)
{
	if (!saver)
		return;
	saver->stopping = true;
	worker_join(&saver->worker);
	free(saver);
}

static bool is_waiting(const struct saver *saver, const struct save_request *request)
{
	for (size_t i = 0; i < saver->waiting_count; i++)
		if (saver->waiting[i].pid == request->pid &&
		    saver->waiting[i].occasion == request->occasion)
			return true;
	return false;
}

bool saver_save(struct saver *saver, const struct save_request *request)
{
	pthread_mutex_lock(&saver->lock);

	bool has_room =
		saver->waiting_count < (request->is_suspect ? MAX_WAITING : MAX_ORDINARY_WAITING);

	if (has_room && !is_waiting(saver, request))
		saver->waiting[saver->waiting_count++] = *request;
	pthread_mutex_unlock(&saver->lock);
	worker_wake(&saver->worker);
	return has_room;
}

void saver_dump(struct saver *saver)
{
	saver->dump_wanted = true;
	worker_wake(&saver->worker);
}
