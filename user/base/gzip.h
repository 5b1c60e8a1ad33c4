/* Compressing on the way to a stream. */
#pragma once

#include <stdio.h>

/* A stream whose bytes go to TARGET as gzip. Closing it finishes that, and leaves TARGET open, with
 * any error in it. */
FILE *gzip_open(FILE *target);
