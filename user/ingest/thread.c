/* Starting and ending the ingest thread, and its main loop, which takes turns between events and
 * messages.
 *
 * This is the only code that knows where events come from. It hands them on in batches, in the
 * order in which they happened, and before it handles a message it catches up with all that had
 * been recorded by then. There is one source of events, BPF's ring. Another ordered source would be
 * merged into the batches here, and nothing that reads events or sends messages would change. */
#include "user/base/threads.h"
#include "user/ingest/dispatch.h"
#include "user/ingest/events.h"
#include "user/ingest/ingest.h"
#include "user/ingest/state.h"

#include <sys/resource.h>

#define RECORDS_PER_BATCH 32
#define IDLE_AFTER (100 * MILLISECOND)

/* A writer that is preempted in the middle of a record holds up those behind it. */
#define UNFINISHED_RECORD_TIMEOUT SECOND

/* Applies the finished records before the position END. Returns whether there were any. */
static bool read_until(struct recorder *recorder, struct ring *ring, uint64_t end)
{
	struct ring_record records[RECORDS_PER_BATCH];
	bool any = false;

	for (size_t count; (count = ring_take(ring, end, records, RECORDS_PER_BATCH));) {
		events_apply(recorder, records, count);
		any = true;
	}
	recorder_check_drops(recorder);
	return any;
}

static void catch_up(struct recorder *recorder, struct ring *ring)
{
	uint64_t end = ring_end(ring), deadline = now() + UNFINISHED_RECORD_TIMEOUT;

	read_until(recorder, ring, end);
	while (!ring_has_passed(ring, end) && now() < deadline) {
		ring_wait(ring, false);
		read_until(recorder, ring, end);
	}
}

/* Returns once it has handled MESSAGE_QUIT. No other thread may touch the recorder until then. */
static void *run(void *context)
{
	struct recorder *recorder = &((struct ingest *)context)->recorder;
	struct mailbox *mailbox = &((struct ingest *)context)->mailbox;
	struct ring *ring = mailbox->ring;
	uint64_t last_record = 0;

	setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
	for (;;) {
		const struct message *message = mailbox_take(mailbox);

		if (message && message->type == MESSAGE_QUIT)
			break;
		if (message) {
			catch_up(recorder, ring);
			mailbox_reply(mailbox, dispatch(recorder, message));
		}
		if (read_until(recorder, ring, ring_end(ring)))
			last_record = now();
		/* The waits in catch_up() may have used up the wake-up of the next message. */
		if (!atomic_load(&mailbox->message))
			ring_wait(ring, now() - last_record > IDLE_AFTER);
	}
	mailbox_reply(mailbox, (struct recorded_state){ 0 });
	return NULL;
}

struct error *ingest_start(const struct ingest_options *options, struct ingest **out)
{
	struct ingest *ingest = NEW(struct ingest);

	ingest->options = *options;
	recorder_init(&ingest->recorder, options);
	mailbox_init(&ingest->mailbox, capture_ring(options->capture));
	ingest->modules = ingest->recorder.modules;
	ingest->total = &ingest->recorder.profile->total;
	pthread_mutex_init(&ingest->one_check, NULL);
	pthread_mutex_init(&ingest->one_scan, NULL);
	sem_init(&ingest->room, 0, 1);

	struct error *error = thread_start(&ingest->thread, "allocbpf-ingest", run, ingest);

	if (error) {
		recorder_deinit(&ingest->recorder);
		free(ingest);
		return error;
	}
	*out = ingest;
	return NULL;
}

void ingest_destroy(struct ingest *ingest)
{
	if (!ingest)
		return;
	ingest_send(ingest, (struct message){ .type = MESSAGE_QUIT });
	pthread_join(ingest->thread, NULL);
	recorder_deinit(&ingest->recorder);
	free(ingest);
}
