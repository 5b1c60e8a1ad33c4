#include "user/ingest/mailbox.h"

void mailbox_init(struct mailbox *mailbox, struct ring *ring)
{
	*mailbox = (struct mailbox){ .ring = ring, .one_sender = PTHREAD_MUTEX_INITIALIZER };
	sem_init(&mailbox->replied, 0, 0);
}

struct recorded_state mailbox_send(struct mailbox *mailbox, struct message message)
{
	pthread_mutex_lock(&mailbox->one_sender);
	atomic_store(&mailbox->message, &message);
	ring_interrupt(mailbox->ring);
	while (sem_wait(&mailbox->replied))
		;

	struct recorded_state reply = mailbox->reply;

	pthread_mutex_unlock(&mailbox->one_sender);
	return reply;
}

const struct message *mailbox_take(struct mailbox *mailbox)
{
	return atomic_exchange(&mailbox->message, NULL);
}

void mailbox_reply(struct mailbox *mailbox, struct recorded_state reply)
{
	mailbox->reply = reply;
	sem_post(&mailbox->replied);
}
