/* Finding the lines and inlined calls of an address in folded code, where each of the functions
 * that were folded has its own. functions.h says what folding is.
 *
 * Linkers keep the lines of every such function, at the address of the code that they share. But
 * lld and mold move the DWARF entries of all but one to address 0. Those can be found only by
 * name, and their inlined calls only by comparison with the one that stayed. */
#pragma once

#include "user/binary/functions.h"

/* Answers the addresses in folded code. Where the lookup does not say which function was called,
 * the answer has only what is true of them all. False if there is DWARF that could not be read. */
bool folded_lines_answer(const struct lookup *lookup, const struct functions *functions);
