/* allocbpf report: shows a saved profile, or what has changed between two. */
#pragma once

#include "user/options/options.h"

/* Returns the exit status. */
int report_run(const struct options *options);
