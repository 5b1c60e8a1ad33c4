/* Checking the targets' regions against /proc. profile/doubts.h tells how. */
#pragma once

#include "user/control/tracer.h"

/* Makes the regions of the target with PID, or of all for 0, agree with /proc. Any thread but the
 * draining one may call it. It does nothing once tracing has stopped. */
void checking_correct_regions(struct tracer *tracer, int pid);
