#include "user/ingest/ingest.h"

#include "user/ingest/state.h"

struct recorded_state ingest_send(struct ingest *ingest, struct message message)
{
	return mailbox_send(&ingest->mailbox, message);
}

int ingest_fd(const struct ingest *ingest)
{
	return ingest->recorder.changed;
}

bool ingest_close_files(struct ingest *ingest, bool *needed)
{
	/* A snapshot has frames too. */
	if (sem_trywait(&ingest->room))
		return false;
	ingest_send(ingest, (struct message){ MESSAGE_CLOSE_FILES, .needed_modules = needed });
	symbolizer_keep(ingest->options.symbolizer, needed);
	sem_post(&ingest->room);
	return true;
}
