/* The thread that writes the reports of a trace, to standard output and to the files of -w.
 *
 * The control loop only asks for a report, and never waits for one. So a slow reader of standard
 * output delays nothing but its own reports: events are still counted, and the files are still kept
 * up to date. */
#pragma once

#include "user/control/tracer.h"
#include "user/options/options.h"

struct reporter;

struct error *reporter_start(struct tracer *tracer, const struct options *options,
			     struct reporter **reporter);

/* The last two end the thread. */
enum report_kind { REPORT_PERIODIC, REPORT_FINAL, REPORT_NONE };

/* Requests that come while a report is being written become one. */
void reporter_request(struct reporter *reporter, enum report_kind kind);

/* Readable once the thread has ended: after the final report, or when the output failed. */
int reporter_fd(const struct reporter *reporter);

/* Waits for the thread. A reader that has gone away is no error. */
struct error *reporter_finish(struct reporter *reporter);
