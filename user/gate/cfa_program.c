#include "user/gate/cfa_program.h"

#include "user/binary/cursor.h"

#include <dwarf.h>

/* Three instructions have their first operand in the low bits of the opcode. */
#define OPCODE_MASK 0xc0

/* clang-format off */
/* For the instructions that do not advance: n is a number in LEB128, and b a counted block. */
static const char *const operands_of[] = {
	[DW_CFA_nop] = "", [DW_CFA_remember_state] = "", [DW_CFA_restore_state] = "",
	[DW_CFA_restore_extended] = "n", [DW_CFA_undefined] = "n", [DW_CFA_same_value] = "n",
	[DW_CFA_def_cfa_register] = "n", [DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_offset_sf] = "n", [DW_CFA_GNU_args_size] = "n",
	[DW_CFA_offset_extended] = "nn", [DW_CFA_offset_extended_sf] = "nn",
	[DW_CFA_register] = "nn", [DW_CFA_def_cfa] = "nn", [DW_CFA_def_cfa_sf] = "nn",
	[DW_CFA_val_offset] = "nn", [DW_CFA_val_offset_sf] = "nn",
	[DW_CFA_def_cfa_expression] = "b", [DW_CFA_expression] = "nb", [DW_CFA_val_expression] = "nb",
	[DW_CFA_offset] = "n", [DW_CFA_restore] = "",
};
/* clang-format on */

void cfa_write_advance(struct assembler *out, uint32_t distance)
{
	emit_byte(out, DW_CFA_advance_loc4);
	emit_data(out, &distance, sizeof(distance));
}

/* Returns whether it is one that advances, and then sets DISTANCE. */
static bool take_instruction(struct cursor *cursor, uint64_t *distance)
{
	uint8_t byte = cursor_number(cursor, 1), opcode = byte & OPCODE_MASK ?: byte;

	if (opcode == DW_CFA_advance_loc) {
		*distance = byte & ~OPCODE_MASK;
		return true;
	}
	if (opcode >= DW_CFA_advance_loc1 && opcode <= DW_CFA_advance_loc4) {
		*distance = cursor_number(cursor, 1 << (opcode - DW_CFA_advance_loc1));
		return true;
	}
	cursor->failed |= !operands_of[opcode];
	for (const char *operand = operands_of[opcode]; !cursor->failed && *operand; operand++) {
		uint64_t number = cursor_leb128(cursor, false);

		if (*operand == 'b')
			cursor_take(cursor, number);
	}
	return false;
}

/* The copy has got to WRITTEN, and the trampolines from NEXT on are yet to come. */
struct copy {
	struct assembler *out;
	uint64_t written;
	const struct placed_row *next, *end;
};

static void write_trampolines_before(struct copy *copy, uint64_t address)
{
	for (; copy->next < copy->end && copy->next->address < address; copy->next++) {
		cfa_write_advance(copy->out, copy->next->address - copy->written);
		emit_byte(copy->out, DW_CFA_remember_state);
		cfa_write_row(copy->out, &copy->next->row);
		/* The trampoline is one instruction, so only its first byte is asked about. */
		cfa_write_advance(copy->out, 1);
		emit_byte(copy->out, DW_CFA_restore_state);
		copy->written = copy->next->address + 1;
	}
}

bool cfa_copy_with_trampolines(struct assembler *out, const uint8_t *program, size_t size,
			       uint64_t start, const struct placed_row *trampolines, size_t count)
{
	struct cursor cursor = { program, size, false };
	struct copy copy = { out, start, trampolines, trampolines + count };

	for (uint64_t address = start, distance; cursor.left && !cursor.failed;) {
		const struct cursor before = cursor;

		if (!take_instruction(&cursor, &distance)) {
			emit_data(out, before.at, before.left - cursor.left);
			continue;
		}
		address += distance;
		write_trampolines_before(&copy, address);
		cfa_write_advance(out, address - copy.written);
		copy.written = address;
	}
	write_trampolines_before(&copy, UINT64_MAX);
	return !cursor.failed;
}
