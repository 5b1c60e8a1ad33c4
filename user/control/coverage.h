/* The blocks of an allocator that its probes are known to miss.
 *
 * Probes see only calls to the entries that we know, which are functions such as malloc. An
 * allocator may be inlined into its callers, or have an entry that we do not know or cannot probe.
 * The heap view is then lossy, and the user is told why, so that a report with blocks missing never
 * passes for a complete one. */
#pragma once

#include "user/control/targets.h"

/* Returns a warning if some blocks of MODULE's allocator pass no probe in this target, or else
 * NULL. */
struct error *coverage_gap(const struct target *target, struct module *module);
