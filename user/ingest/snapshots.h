/* Making a snapshot of the profile, for a report or to be saved.
 *
 * The ingest thread only copies the figures, so that it is soon back at the ring. The thread that
 * wants the snapshot does the slow work around that: first it has the regions checked and the pages
 * scanned, and afterwards it merges rows, gives verdicts, adds notes and names frames. The budget
 * keeps room for one snapshot, so only one exists at a time. Any thread but the ingest thread may
 * ask. */
#pragma once

#include "user/ingest/mailbox.h"
#include "user/ingest/memory_sources.h"
#include "user/ingest/recorder.h"

#include <semaphore.h>

struct snapshots {
	const struct ingest_options *options;
	struct mailbox *mailbox;
	const struct modules *modules;
	struct total_budget *total; /* of which only the atomic members are used */
	/* Held for a check of regions; and for a scan of pages, or until a snapshot is copied. */
	pthread_mutex_t one_check, one_scan;
	/* The budget's room for one snapshot, which is taken until that is destroyed. Whoever has
	 * it may also use the symbolizer, and the members below. */
	sem_t room;
	bool is_last; /* the present snapshot is that of the final report */
	struct fingerprints fingerprints;
};

/* Makes the regions of the process PID, or with 0 of all, agree with /proc. Taking a snapshot does
 * this too, but only until tracing stops. */
void snapshots_check_regions(struct snapshots *snapshots, int pid);

/* With all rows, but no names yet. It waits for the last one to be released. */
struct snapshot *snapshots_take(struct snapshots *snapshots, bool final, struct scope scope);

/* Names the frames of the selected rows. */
void snapshots_name(struct snapshots *snapshots, struct selection *selection);

/* The ingest thread's part of taking one. */
void snapshots_handle(struct recorder *recorder, const struct message *message);
