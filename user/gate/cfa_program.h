/* Writing and copying a CFA program: the instructions in an FDE that say, address by address, where
 * the caller's frame is.
 *
 * The programs that are copied come from the target's files, so nothing in them is trusted.
 *
 * An FDE is the record of DWARF call frame information for one run of code. A gate is the code that
 * --fast maps into a target to sample its allocations (see user/gate/gates.h). A trampoline is a
 * jump to the gate that is written into padding near an allocator's function. */
#pragma once

#include "user/arch/frame_rows.h"

/* The row that is written next holds from DISTANCE bytes further on. */
void cfa_write_advance(struct assembler *out, uint32_t distance);

/* Copies PROGRAM, which describes the code from START on, and puts in a row for each of the COUNT
 * TRAMPOLINES. Those must be in that code, and in order. False if the program cannot be read. */
bool cfa_copy_with_trampolines(struct assembler *out, const uint8_t *program, size_t size,
			       uint64_t start, const struct placed_row *trampolines, size_t count);
