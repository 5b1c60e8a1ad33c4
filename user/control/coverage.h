/* What the probes on an allocator are known to miss. */
#pragma once

#include "user/control/internal.h"

/* A warning, if blocks of MODULE's allocator pass no probe in this process; or else NULL. */
struct error *coverage_gap(const struct attached *attached, struct module *module);
