/* The thread that writes the reports of a trace, to standard output and to the files of -w.
 *
 * The control loop only asks for a report, and never waits for one. So a slow reader of standard
 * output delays nothing but its own reports: events are still counted, and the files are still kept
 * up to date. */
#pragma once

#include "user/base/threads.h"
#include "user/ingest/ingest.h"
#include "user/options/options.h"

/* The last two end the thread. */
enum report_kind { REPORT_PERIODIC, REPORT_FINAL, REPORT_NONE };

/* Starts as its ingest thread, its options and zeros. */
struct reporter {
	struct ingest *ingest;
	const struct options *options;

	/* An eventfd that is readable once the thread has ended: after the final report, or when
	 * the output failed. */
	int ended;
	struct worker worker;
	_Atomic enum report_kind wanted;

	/* The thread's own. */
	uint64_t last_printed; /* when that snapshot was taken */
	FILE *unsent;	       /* the rest of a report whose reader is behind; or NULL */
	bool owes_report;      /* one was left out meanwhile */
	struct error *print_error;
	struct error *file_error; /* of the final report */
	bool files_failing;
};

struct error *reporter_start(struct reporter *reporter);

/* Requests that come while a report is being written become one. */
void reporter_request(struct reporter *reporter, enum report_kind kind);

/* Waits for the thread. A reader that has gone away is no error. */
struct error *reporter_finish(struct reporter *reporter);
