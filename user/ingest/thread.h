/* The main loop of the ingest thread, which takes turns between events and messages.
 *
 * This is the only code that knows where events come from. It hands them on in batches, in the
 * order in which they happened, and before it handles a message it catches up with all that had
 * been recorded by then. There is one source of events, BPF's ring. Another ordered source would be
 * merged into the batches here, and nothing that reads events or sends messages would change. */
#pragma once

#include "user/ingest/mailbox.h"
#include "user/ingest/recorder.h"

/* Returns once it has handled MESSAGE_QUIT. No other thread may touch RECORDER until then. */
void ingest_thread_run(struct recorder *recorder, struct mailbox *mailbox);
