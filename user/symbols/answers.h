/* What a worker writes back. The worker has read a hostile file, so the reader trusts none of it.
 */
#pragma once

#include "user/binary/demangle.h"
#include "user/binary/lookup.h"

#include <stdio.h>

/* A lookup's `answer`, whose context is the stream. */
void answers_write(void *stream, size_t index, const struct source *sources, size_t count);
void answers_write_end(FILE *stream);

/* Passes each answer to the lookup. False unless the end was reached. */
bool answers_read(FILE *stream, const struct lookup *lookup);
