/* The main job: attach, report at intervals, and leave. */
#pragma once

#include "user/options/options.h"

/* Returns the exit status. */
int trace_run(const struct options *options);
