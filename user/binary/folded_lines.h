/* Lines and inlined calls in folded code, where each twin has its own.
 *
 * Linkers keep the lines of every twin, at the address of the one copy. But lld and mold move the
 * entries of all twins but one to address 0, so those can be found only by name, and their inlined
 * calls only by comparison with the one that stayed. */
#pragma once

#include "user/binary/functions.h"

/* Answers the addresses in folded code. Where the lookup does not say which twin was called, the
 * answer has only what is true of them all. False if there is DWARF that could not be read. */
bool folded_lines_answer(const struct lookup *lookup, const struct functions *functions);
