/* A copy of a function's FDE, its record of call frame information, that also describes the
 * trampolines in that function's padding.
 *
 * A trampoline there cannot have an FDE of its own, because unwinders take the address in a
 * table's entry for the start of the function. The original comes from the target's file, and is
 * not trusted.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). A trampoline is a jump to the gate that is written into padding near an
 * allocator's function. */
#pragma once

#include "user/gate/cfa_program.h"

#include <gelf.h>

/* Writes to OUT a copy of the FDE of the function at START. FDE, START and the TRAMPOLINES are
 * addresses in the process, where ELF is loaded at BIAS. Returns the address of the copy; 0 if the
 * original is not in the form that compilers give it. */
uint64_t fde_copy(struct assembler *out, Elf *elf, uint64_t bias, uint64_t fde, uint64_t start,
		  const struct placed_row *trampolines, size_t count);
