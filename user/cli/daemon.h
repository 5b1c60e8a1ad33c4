/* allocbpf daemon. */
#pragma once

#include "user/options/options.h"

/* Returns the exit status. */
int daemon_run(const struct options *options);
