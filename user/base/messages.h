/* What allocbpf says on standard error. */
#pragma once

#include "user/base/error.h"

enum { EXIT_USAGE = 2 };

/* These three never wait for the reader: their caller may be holding a command's process. What
 * cannot be written now is kept for the next of them, and what cannot be kept is counted. */
void message_say(const char *text);
void message_catch_up(void);

/* Prints the cause and the remedy, and destroys the error. */
void message_warn(struct error *error);

/* Writes all that is waiting, then the error, and returns the exit status for it. Takes NULL, for
 * success. No other thread may be speaking. */
int message_fail(struct error *error);
