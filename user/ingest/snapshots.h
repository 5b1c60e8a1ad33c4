/* Making a snapshot of the profile, for a report or to be saved.
 *
 * The ingest thread only copies the figures, so that it is soon back at the ring. The thread that
 * wants the snapshot does the slow work around that: first it has the regions checked and the pages
 * scanned, and afterwards it merges rows, gives verdicts, adds notes and names frames. The budget
 * keeps room for one snapshot, so only one exists at a time. Any thread but the ingest thread may
 * ask, with ingest_snapshot() and ingest_name(). */
#pragma once

#include "user/ingest/state.h"

/* Handles the messages that are sent while a snapshot is made. This runs on the ingest thread. */
void snapshots_handle(struct recorder *recorder, const struct message *message);
