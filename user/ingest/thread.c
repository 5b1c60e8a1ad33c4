#include "user/ingest/thread.h"

#include "user/base/clock.h"
#include "user/base/threads.h"

#include <semaphore.h>
#include <sys/resource.h>

#define RECORDS_PER_BATCH 32
#define IDLE_AFTER (100 * MILLISECOND)

/* A writer that is preempted in the middle of a record holds up those behind it. */
#define UNFINISHED_RECORD_PATIENCE SECOND

struct call {
	void (*function)(struct targets *, void *); /* NULL asks the thread to end */
	void *argument;
};

struct drain {
	struct ring *ring;
	struct fold *fold;
	pthread_t thread;
	pthread_mutex_t one_caller;
	struct call *_Atomic call;
	sem_t answered;
};

/* Returns whether there was anything. */
static bool drain_to(struct drain *drain, uint64_t end)
{
	struct ring_record records[RECORDS_PER_BATCH];
	bool any = false;

	for (size_t count; (count = ring_take(drain->ring, end, records, RECORDS_PER_BATCH));) {
		fold_records(drain->fold, records, count);
		any = true;
	}
	targets_check_drops(drain->fold->targets);
	return any;
}

static void catch_up(struct drain *drain)
{
	uint64_t end = ring_end(drain->ring), deadline = now() + UNFINISHED_RECORD_PATIENCE;

	drain_to(drain, end);
	while (!ring_has_passed(drain->ring, end) && now() < deadline) {
		ring_wait(drain->ring, false);
		drain_to(drain, end);
	}
}

static void *run(void *context)
{
	struct drain *drain = context;
	uint64_t last_record = 0;

	setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
	for (;;) {
		const struct call *call = atomic_exchange(&drain->call, NULL);

		if (call && !call->function)
			return NULL;
		if (call) {
			catch_up(drain);
			call->function(drain->fold->targets, call->argument);
			sem_post(&drain->answered);
		}
		if (drain_to(drain, ring_end(drain->ring)))
			last_record = now();
		if (!atomic_load(&drain->call))
			ring_wait(drain->ring, now() - last_record > IDLE_AFTER);
	}
}

struct error *drain_start(struct ring *ring, struct fold *fold, struct drain **out)
{
	struct drain *drain = NEW(struct drain);

	drain->ring = ring;
	drain->fold = fold;
	pthread_mutex_init(&drain->one_caller, NULL);
	sem_init(&drain->answered, 0, 0);

	struct error *error = thread_start(&drain->thread, "allocbpf-drain", run, drain);

	if (error)
		free(drain);
	else
		*out = drain;
	return error;
}

static void post(struct drain *drain, struct call *call)
{
	atomic_store(&drain->call, call);
	ring_interrupt(drain->ring);
}

void drain_stop(struct drain *drain)
{
	struct call stop = { NULL, NULL };

	if (!drain)
		return;
	post(drain, &stop);
	pthread_join(drain->thread, NULL);
	free(drain);
}

void drain_call(struct drain *drain, void (*function)(struct targets *, void *), void *argument)
{
	struct call call = { function, argument };

	pthread_mutex_lock(&drain->one_caller);
	post(drain, &call);
	while (sem_wait(&drain->answered))
		;
	pthread_mutex_unlock(&drain->one_caller);
}
