/* What a trace, the daemon and check have in common before a tracer is made. */
#pragma once

#include "user/control/tracer.h"
#include "user/options/options.h"

struct tracer_options tracer_options_from(const struct options *options);

/* After any command is forked, as it must inherit none of this. */
void set_own_limits(void);
