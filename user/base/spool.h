/* Output for a reader that may stall.
 *
 * A spool is a file with no name that output is written to, and sent on from. That way it takes
 * none of --max-memory, and no snapshot waits for the reader. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define FOR_EVER (-1)

/* Returns how much FD took. If that is not all, errno says why: EAGAIN after a wait for room of
 * PATIENCE milliseconds, which may be 0 or FOR_EVER. */
size_t write_until_stalled(int fd, const char *bytes, size_t size, int patience);

/* In DIRECTORY, or failing that among the temporary files; or NULL. DIRECTORY may be -1. */
FILE *spool_open(int directory);

/* In memory, for what has a small bound and must work when the disk is full; or NULL. */
FILE *spool_open_small(void);

/* Ends the writing, and returns the size; or -1 if some was not written. Takes NULL. */
long spool_finish(FILE *spool);

/* Sends the rest of a finished spool, as write_until_stalled() does. True once all has gone. */
bool spool_send(FILE *spool, int fd, int patience);
