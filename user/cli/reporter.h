/* The thread that writes reports, so that a slow reader holds up nothing but those that are
 * for it: neither events, nor the files of -w. */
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
