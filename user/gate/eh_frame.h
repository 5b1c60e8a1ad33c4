/* The call frame information for a gate and its trampolines, in the form that the target's own
 * unwinder reads.
 *
 * An FDE is the record that describes one run of code. An unwinder finds it through the sorted
 * table, .eh_frame_hdr, of the file that the code belongs to. A gate is made to look like a part
 * of its allocator's file, so it gets a copy of that file's table, with its own FDEs added. */
#pragma once

#include "user/gate/cfa_program.h"
#include "user/gate/inside/layout.h"

#include <gelf.h>

/* Starts as zeros. */
struct eh_frame {
	struct assembler records; /* a CIE and FDEs, which work at any address */
	struct table_entry {
		uint64_t code, fde; /* while the table is not written, the second is an offset */
	} * entries;
	size_t entry_count;
	struct placed_row *inner_trampolines; /* that the file's own FDEs cover, in order */
	size_t inner_trampoline_count;
};

void eh_frame_deinit(struct eh_frame *frames);

/* Adds an FDE for the code from the address of the first of the ROWS, which are in order, to END.
 */
void eh_frame_add(struct eh_frame *frames, const struct placed_row *rows, size_t count,
		  uint64_t end);

/* Writes the FDEs, and the table for them, for those of the inside code, and for those of ELF. That
 * code's records are in OUT from the address INSIDE to INSIDE_END. Sets what FACTS say of tables.
 */
void eh_frame_write(struct eh_frame *frames, struct assembler *out, uint64_t inside,
		    uint64_t inside_end, Elf *elf, uint64_t bias, struct gate_facts *facts);

/* How much of that is for ELF's sake. */
size_t eh_frame_table_bytes(Elf *elf);
