/* Finding the inner functions that an allocator's entries, such as malloc, end by jumping to.
 *
 * An entry that ends in a jump leaves no frame, so only these functions show that a stack is inside
 * the allocator. They are found by reading the code, as stripping removes their names. */
#pragma once

#include "user/binary/function_bounds.h"

/* Adds the address range of the function at START to SPANS, unless it is there already. */
void jump_targets_add(struct spans *spans, const struct code_reader *code, uint64_t start);

/* Adds the functions that FUNCTION jumps to, and those that they jump to in turn, if they are near
 * enough to be from the same source file. */
void jump_targets_add_nearby(struct spans *spans, const struct code_reader *code,
			     struct span function);
