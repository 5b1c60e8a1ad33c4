/* Where the caller's frame is, at one instruction of a prologue or of a gate's own code.
 *
 * This is one row of DWARF's table of call frame information, for code that only pushes registers
 * and moves the stack pointer by constants. The target's own unwinder reads the rows, so that an
 * exception or a backtrace gets through a gate from any instruction.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). */
#pragma once

#include "user/arch/assembler.h"
#include "user/arch/instruction.h"

/* All zeros at a function's entry. */
struct frame_row {
	uint32_t depth;	    /* how many bytes the stack pointer has gone down since the entry */
	uint32_t saved[32]; /* by enum site_register: the depth at which it was pushed; or 0 */
};

/* A row, and the address from which it holds. */
struct placed_row {
	uint64_t address;
	struct frame_row row;
};

/* The row after the first COUNT of STEPS, each of which moves the stack pointer by a known amount,
 * if at all. */
struct frame_row row_after(const struct instruction *steps, size_t count);

/* Writes the CFA instructions of a CIE, for the row at a function's entry. */
void cfa_write_entry_row(struct assembler *out);

/* Writes CFA instructions that state the whole row, whatever came before. */
void cfa_write_row(struct assembler *out, const struct frame_row *row);
