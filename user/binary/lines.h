/* Looking addresses up in a module's DWARF: their files and lines, the calls that were inlined
 * at them, and the functions that calls name.
 *
 *     An address is answered from the compilation unit that has a line for it. Addresses in folded
 * code are left to folded_lines.h. */
#pragma once

#include "user/binary/lookup.h"

/* Answers LOOKUP with lines and inlined calls from DWARF. Returns false if there is DWARF that
 * could not be read. */
bool lookup_lines(const struct lookup *lookup);

/* Answers LOOKUP with the symbol that DWARF names for the call at each address. The addresses are
 * the last bytes of the calls. A call through a pointer gets no answer, nor does a call in folded
 * code. */
bool lookup_callees(const struct lookup *lookup);
