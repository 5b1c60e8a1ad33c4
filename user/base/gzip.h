/* A stdio stream that compresses what is written to it as gzip, and passes it on to another stream.
 */
#pragma once

#include <stdio.h>

/* Asks zlib for the largest window, and for gzip's head and tail. */
#define GZIP_WINDOW_BITS (15 + 16)

/* A stream whose bytes go to TARGET as gzip. Closing it finishes that, and leaves TARGET open, with
 * any error in it. */
FILE *gzip_open(FILE *target);
