/* A stdio stream that compresses what is written to it as gzip, and passes it on to another stream.
 */
#pragma once

#include <stdio.h>

/* Asks zlib for the largest window, and for gzip's head and tail. */
#define GZIP_WINDOW_BITS (15 + 16)

/* Returns a stream whose bytes are compressed and written to TARGET. Closing the stream ends the
 * gzip data and leaves TARGET open. A write error shows in ferror(TARGET). */
FILE *gzip_open(FILE *target);
