/* The thread that writes the reports of a trace, to standard output and to the files of -w.
 *
 * The control loop only asks for a report, and never waits for one. So a slow reader of standard
 * output delays nothing but its own reports: events are still counted, and the files are still kept
 * up to date. */
#pragma once

#include "user/base/threads.h"
#include "user/ingest/ingest.h"
#include "user/options/options.h"

/* REPORT_FINAL ends the thread after one last report, and REPORT_NONE ends it without one. */
enum report_kind { REPORT_PERIODIC, REPORT_FINAL, REPORT_NONE };

/* To initialise this, set `ingest` and `options` and leave the rest as zeros. */
struct reporter {
	struct ingest *ingest;
	const struct options *options;

	/* An eventfd that is readable once the thread has ended: after the final report, or when
	 * the output failed. */
	int ended;
	struct worker worker;
	_Atomic enum report_kind wanted;

	/* Only the reporter's thread uses the following fields. */
	uint64_t last_printed; /* when the snapshot of the last printed report was taken */
	FILE *unsent;	       /* the rest of a report whose reader is behind; or NULL */
	bool owes_report;      /* a report was skipped while `unsent` was waiting */
	struct error *print_error;
	struct error *file_error; /* the error from writing the final report's files */
	bool files_failing;	  /* the last attempt to write the files failed */
};

struct error *reporter_start(struct reporter *reporter);

/* Requests that come while a report is being written become one. */
void reporter_request(struct reporter *reporter, enum report_kind kind);

/* Waits for the thread. A reader that has gone away is no error. */
struct error *reporter_finish(struct reporter *reporter);
