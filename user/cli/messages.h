/* What allocbpf says on standard error. */
#pragma once

#include "user/base/error.h"

enum { EXIT_USAGE = 2 };

/* Prints the cause and the remedy, and destroys the error. */
void message_warn(struct error *error);

/* The same, and returns the exit status for it. Takes NULL, for success. */
int message_fail(struct error *error);
