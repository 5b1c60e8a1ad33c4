/* Writing the instructions of an FDE, which say row by row where the caller's frame is. */
#pragma once

#include "user/gate/assembler.h"
#include "user/gate/frame_rows.h"

/* Those of a CIE, for the row at a function's entry. */
void cfa_write_entry_row(struct assembler *out);

/* What is written next holds from DISTANCE bytes further on. */
void cfa_write_advance(struct assembler *out, uint32_t distance);

/* States the whole row, whatever came before. */
void cfa_write_row(struct assembler *out, const struct frame_row *row);

/* A jump in padding, and the frame while it runs. */
struct trampoline_row {
	uint64_t address;
	struct frame_row row;
};

/* Copies the instructions for the code from START on, with rows put in for the COUNT HOPS, which
 * are in that code and in order. False if they cannot be read. */
bool cfa_copy_with_trampolines(struct assembler *out, const uint8_t *program, size_t size,
			       uint64_t start, const struct trampoline_row *trampolines,
			       size_t count);
