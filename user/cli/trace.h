/* The main job: attach, report at intervals, and leave. */
#pragma once

#include "user/options/options.h"
#include "user/tracer/tracer.h"

struct tracer_options tracer_options_from(const struct options *options);

/* After any command is forked, as it must inherit none of this. */
void set_own_limits(void);

/* Returns the exit status. */
int trace_run(const struct options *options);
