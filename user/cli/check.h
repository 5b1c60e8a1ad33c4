/* allocbpf check: what works on this kernel and target, and how to mend the rest.
 * It loads the programs, but places no probe on a target. */
#pragma once

#include "user/options/options.h"

/* Returns the exit status: 1 if tracing would fail. */
int check_run(const struct options *options);
