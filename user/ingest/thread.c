#include "user/ingest/thread.h"

#include "user/ingest/dispatch.h"
#include "user/ingest/events.h"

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

void ingest_thread_run(struct recorder *recorder, struct mailbox *mailbox)
{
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
}
