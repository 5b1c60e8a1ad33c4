/* What allocbpf says on standard error. */
#pragma once

#include "user/base/error.h"

enum { EXIT_USAGE = 2 };

/* These two never wait for the reader: their caller may be holding a command's process. What cannot
 * be written now is kept for message_fail(). */
void message_say(const char *verb, const char *text);

/* Prints the cause and the remedy, and destroys the error. */
void message_warn(struct error *error);

/* Writes all that is waiting, then the error, and returns the exit status for it. Takes NULL, for
 * success. No other thread may be speaking. */
int message_fail(struct error *error);
