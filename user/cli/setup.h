/* What a trace, the daemon and check share before there is a tracer: turning the user's options
 * into the tracer's, and preparing allocbpf's own process. */
#pragma once

#include "user/control/tracer.h"
#include "user/options/options.h"

struct tracer_options tracer_options_from(const struct options *options);

/* Sets this process's limits and signal actions, so it must come after any command is forked, which
 * is to inherit none of them. With --debuginfod it opens a debuginfod client and stores it in
 * TRACING. The caller closes that client once the tracer is destroyed. */
struct error *prepare_to_trace(const struct options *options, struct tracer_options *tracing);
