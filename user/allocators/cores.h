/* The functions that an allocator's entries end by jumping to.
 *
 * Such an entry leaves no frame, so only these show that a stack is in the allocator. They are
 * found by reading code, as stripping takes their names. */
#pragma once

#include "user/binary/function_bounds.h"

/* Adds the function at START, unless that is in SPANS. */
void cores_add(struct spans *spans, const struct code_reader *code, uint64_t start);

/* Adds those that FUNCTION jumps to, and they in turn, if they are near enough to be from its
 * source file. */
void cores_add_nearby(struct spans *spans, const struct code_reader *code, struct span function);
