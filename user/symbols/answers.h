/* What a worker writes back. The worker has read a hostile file, so the reader trusts none of it.
 */
#pragma once

#include "user/binary/demangle.h"
#include "user/binary/lookup.h"

#include <stdio.h>

/* A lookup's `answer`, `open_split` and `lack_split`, whose context is the stream. A worker can
 * open no file of a target's by itself, so it asks the reader. */
void answers_write(void *stream, size_t index, const struct source *sources, size_t count);
int answers_request_split(void *stream, const char *path, uint32_t attempt);
void answers_write_lack_of_split(void *stream);

void answers_write_end(FILE *stream);

/* Passes each answer and request to the lookup. False unless the end was reached. */
bool answers_read(FILE *stream, const struct lookup *lookup);
