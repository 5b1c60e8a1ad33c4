/* The messages between the symbol helper's workers and the process that asked them for names.
 *
 * A worker writes an answer for each address, and may ask for a file of split DWARF. It has read a
 * hostile file, so the reader checks every count and length, and trusts none of it. */
#pragma once

#include "user/binary/demangle.h"
#include "user/binary/lookup.h"

#include <stdio.h>

#define MAX_PASSED_FDS 4

/* Sends SIZE bytes, with those of the COUNT descriptors in FDS that are not -1. FDS lies within the
 * bytes, which is how the receiver knows which were left out. It never waits. */
bool send_with_fds(int socket, void *bytes, size_t size, const int *fds, size_t count);

/* Receives what send_with_fds() sent, and puts this process's own descriptors in FDS. */
bool receive_with_fds(int socket, void *bytes, size_t size, int *fds, size_t count);

/* In a worker, these are the `answer`, `open_split` and `lack_split` callbacks of a struct lookup,
 * with the stream as their context. A worker can open no file of a target's by itself, so it asks
 * the reader. */
void answers_write(void *stream, size_t index, const struct source *sources, size_t count);
int answers_request_split(void *stream, const char *path, uint32_t attempt);
void answers_write_lack_of_split(void *stream);

void answers_write_end(FILE *stream);

/* Reads what a worker writes, and passes each answer and request to LOOKUP's callbacks. Returns
 * false unless the worker's end mark was reached. */
bool answers_read(FILE *stream, const struct lookup *lookup);
