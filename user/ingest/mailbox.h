/* How a message gets to the ingest thread, and its reply back to the sender.
 *
 * There is room for one message, and senders queue on a mutex. The ingest thread never takes that
 * mutex or any other of theirs: it runs at the highest priority so that a few hundred busy threads
 * cannot outrun it, and waiting for a thread of lower priority would undo that. */
#pragma once

#include "user/ingest/messages.h"

#include <pthread.h>
#include <semaphore.h>

struct mailbox {
	struct ring *ring; /* on which the ingest thread sleeps */
	pthread_mutex_t one_sender;
	const struct message *_Atomic message; /* NULL once it has been taken */
	struct recorded_state reply;
	sem_t replied;
};

void mailbox_init(struct mailbox *mailbox, struct ring *ring);

/* For any thread but the ingest thread. Returns when the message has been handled. */
struct recorded_state mailbox_send(struct mailbox *mailbox, struct message message);

/* For the ingest thread, which must reply to each message that it takes. NULL if none waits. */
const struct message *mailbox_take(struct mailbox *mailbox);
void mailbox_reply(struct mailbox *mailbox, struct recorded_state reply);
