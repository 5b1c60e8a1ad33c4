/* What allocbpf says on standard error, which is also the daemon's log.
 *
 * Only the command line and the daemon call these. The layers below return errors, or are given a
 * function to warn with. Control characters are escaped, so a name that a target chose cannot forge
 * a line.
 *
 * Any thread may say something, and none waits for the reader of standard error, because the
 * calling thread may be keeping a traced command stopped. What cannot be written at once is kept
 * for the next call, and what does not fit in that buffer is dropped and counted. */
#pragma once

#include "user/base/error.h"

enum { EXIT_USAGE = 2 };

/* Prints one line. */
PRINTF_LIKE(1) void message_say(const char *format, ...);

/* Prints the cause and the remedy, and destroys the error. */
void message_warn(struct error *error);

/* Writes the buffered messages, as far as standard error takes them without blocking. */
void message_catch_up(void);

/* Writes all buffered messages and then ERROR, and returns the exit status for ERROR, which is NULL
 * for success. Unlike the other functions it waits for the reader, so call it only at the end of a
 * run, when no other thread is left to print. */
int message_fail(struct error *error);
