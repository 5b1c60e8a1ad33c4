/* What allocbpf says on standard error, which is also the daemon's log.
 *
 * Only the command line and the daemon call these. The layers below return errors, or are given a
 * function to warn with. Control characters are escaped, so a name that a target chose cannot forge
 * a line.
 *
 * Any thread may say something, and none waits for the reader of standard error, as it may be
 * holding a command's process. What cannot be written at once is kept for the next call, and what
 * cannot be kept is counted. */
#pragma once

#include "user/base/error.h"

enum { EXIT_USAGE = 2 };

/* Prints one line. */
PRINTF_LIKE(1) void message_say(const char *format, ...);

/* Prints the cause and the remedy, and destroys the error. */
void message_warn(struct error *error);

/* Writes what has been kept, as far as the reader has room for it. */
void message_catch_up(void);

/* For the end of a run, when no other thread is left to speak: this one does wait. Writes all that
 * has been kept, then the error, and returns the exit status for it. Takes NULL, for success. */
int message_fail(struct error *error);
