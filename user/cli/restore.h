/* allocbpf restore: takes out a gate that a killed --fast left behind. */
#pragma once

#include "user/options/options.h"

/* Returns the exit status. */
int restore_run(const struct options *options);
