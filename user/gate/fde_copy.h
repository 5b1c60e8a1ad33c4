/* A copy of a function's FDE that also describes the trampolines in that function's padding.
 *
 * A table cannot lead to another FDE for a few bytes in the middle of a function, as unwinders take
 * an entry's address for the start of the function. */
#pragma once

#include "user/gate/cfa_program.h"

#include <gelf.h>

/* FDE, START and the HOPS are addresses in the process, which has ELF at BIAS. Returns that of the
 * copy; 0 if the original is not in the form that compilers give it. */
uint64_t fde_copy(struct assembler *out, Elf *elf, uint64_t bias, uint64_t fde, uint64_t start,
		  const struct placed_row *trampolines, size_t count);
