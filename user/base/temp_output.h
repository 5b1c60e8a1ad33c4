/* Writing output for a reader that may stall.
 *
 * The output is first written in full to a temporary file with no name, and is sent on from there
 * as fast as the reader takes it. That way it takes none of --max-memory, and the snapshot that it
 * was made from need not wait for the reader. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define FOR_EVER (-1)

/* Returns how much FD took. If that is not all, errno says why: EAGAIN after a wait of
 * TIMEOUT milliseconds, which may be 0 or FOR_EVER. */
size_t write_until_stalled(int fd, const char *bytes, size_t size, int timeout);

/* In DIRECTORY, or failing that among the temporary files; or NULL. DIRECTORY may be -1. */
FILE *temp_output_open(int directory);

/* In memory, for what has a small bound and must work when the disk is full; or NULL. */
FILE *temp_output_open_small(void);

/* Ends the writing, and returns the size; or -1 if some was not written. Takes NULL. */
long temp_output_finish(FILE *temp);

/* Sends the rest of a finished temporary file, as write_until_stalled() does. True once all has
 * gone. */
bool temp_output_send(FILE *temp, int fd, int timeout);
