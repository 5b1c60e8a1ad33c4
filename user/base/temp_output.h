/* Writing output for a reader that may stall.
 *
 * The output is first written in full to a temporary file with no name, and is sent on from there
 * as fast as the reader takes it. That way it takes none of --max-memory, and the snapshot that it
 * was made from need not wait for the reader. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define FOR_EVER (-1)

/* Writes SIZE bytes to FD, and returns how many were written. If that is not all, errno says why:
 * it is EAGAIN if FD took nothing for TIMEOUT milliseconds. TIMEOUT may be 0 or FOR_EVER. */
size_t write_until_stalled(int fd, const char *bytes, size_t size, int timeout);

/* Opens an unnamed file in DIRECTORY, or failing that in the system's temporary directory.
 * DIRECTORY is a descriptor, or -1. Returns NULL on failure. */
FILE *temp_output_open(int directory);

/* Opens an unnamed file in memory, for output that is known to be small and must be written even
 * when the disk is full. Returns NULL on failure. */
FILE *temp_output_open_small(void);

/* Ends the writing of TEMP, and returns its size in bytes. Returns -1 if a write failed or TEMP is
 * NULL. */
long temp_output_finish(FILE *temp);

/* Sends the rest of a finished temporary file, as write_until_stalled() does. True once all has
 * gone. */
bool temp_output_send(FILE *temp, int fd, int timeout);
