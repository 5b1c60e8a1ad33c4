/* What the functions of ingest.h share, whichever thread they run on.
 *
 * The recorder is the ingest thread's own. Other threads reach it only through the mailbox, and the
 * locks here keep them out of each other's way. Nothing outside user/ingest includes this. */
#pragma once

#include "user/ingest/mailbox.h"
#include "user/ingest/memory_sources.h"
#include "user/ingest/recorder.h"

struct ingest {
	struct ingest_options options;
	pthread_t thread;
	struct recorder recorder; /* that thread's */
	struct mailbox mailbox;
	uint64_t
		scans_paid_at; /* the control thread's: when its scans will be within their share */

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
