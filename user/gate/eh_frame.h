/* The call frame information for a gate and its trampolines, in the form that the target's own
 * unwinder reads.
 *
 * An FDE is the record that describes one run of code. An unwinder finds it through the sorted
 * table, .eh_frame_hdr, of the file that the code belongs to. A gate is made to look like a part
 * of its allocator's file, so it gets a copy of that file's table, with its own FDEs added.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). A trampoline is a jump to the gate that is written into padding near an
 * allocator's function. */
#pragma once

#include "user/gate/cfa_program.h"
#include "user/gate/inside/layout.h"

#include <gelf.h>

/* The call frame information that has been collected for a gate. It starts as all zeros. */
struct eh_frame {
	struct assembler records; /* a CIE and FDEs, which work at any address */
	struct table_entry {
		/* The addresses of some code and of its FDE. Until the table is written, `fde` is
		 * an offset in `records`. */
		uint64_t code, fde;
	} * entries;
	size_t entry_count;
	/* The trampolines that lie within the file's own FDEs, in order of address. */
	struct placed_row *inner_trampolines;
	size_t inner_trampoline_count;
};

void eh_frame_deinit(struct eh_frame *frames);

/* Adds an FDE for the code from the address of the first of the ROWS, which are in order, to END.
 */
void eh_frame_add(struct eh_frame *frames, const struct placed_row *rows, size_t count,
		  uint64_t end);

/* Writes the added FDEs to OUT, followed by one table that lists them, the FDEs of the gate's C
 * code, and the FDEs of the allocator's file ELF. The C code's FDEs are in OUT already, from the
 * address INSIDE to INSIDE_END. Sets `original_table`, `table` and `table_size` in FACTS. */
void eh_frame_write(struct eh_frame *frames, struct assembler *out, uint64_t inside,
		    uint64_t inside_end, Elf *elf, uint64_t bias, struct gate_facts *facts);

/* Returns the size in bytes of ELF's own table, whose entries the new table repeats. */
size_t eh_frame_table_bytes(Elf *elf);
