#include "user/gate/cfa_program.h"

#include <dwarf.h>
#include <string.h>

#define WORD_BYTES 8
#define DWARF_SP 7
#define DWARF_RETURN_ADDRESS 16

/* Three instructions have their first operand in the low bits of the opcode. */
#define OPCODE_MASK 0xc0

/* clang-format off */
static const struct { enum site_register which; uint8_t number; } callee_saved[] = {
	{ REGISTER_BX, 3 }, { REGISTER_BP, 6 },
	{ REGISTER_R12, 12 }, { REGISTER_R13, 13 }, { REGISTER_R14, 14 }, { REGISTER_R15, 15 },
};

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

static void emit_byte(struct assembler *out, uint8_t byte)
{
	emit_data(out, &byte, 1);
}

static void emit_leb128(struct assembler *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		emit_byte(out, value | 0x80);
	emit_byte(out, value);
}

static void write_cfa(struct assembler *out, uint64_t depth)
{
	emit_byte(out, DW_CFA_def_cfa);
	emit_byte(out, DWARF_SP);
	emit_leb128(out, depth + WORD_BYTES);
}

static void write_saved(struct assembler *out, uint8_t number, uint64_t depth)
{
	emit_byte(out, DW_CFA_offset | number);
	emit_leb128(out, depth / WORD_BYTES + 1);
}

void cfa_write_entry_row(struct assembler *out)
{
	write_cfa(out, 0);
	write_saved(out, DWARF_RETURN_ADDRESS, 0);
}

void cfa_write_advance(struct assembler *out, uint32_t distance)
{
	emit_byte(out, DW_CFA_advance_loc4);
	emit_data(out, &distance, sizeof(distance));
}

void cfa_write_row(struct assembler *out, const struct frame_row *row)
{
	write_cfa(out, row->depth);
	for (size_t i = 0; i < ARRAY_SIZE(callee_saved); i++) {
		if (row->saved[callee_saved[i].which])
			write_saved(out, callee_saved[i].number, row->saved[callee_saved[i].which]);
		else
			emit_byte(out, DW_CFA_restore | callee_saved[i].number);
	}
}

struct cursor {
	const uint8_t *next, *end;
	bool failed;
};

/* Little-endian; 0 past the end. */
static uint64_t take_bytes(struct cursor *cursor, uint64_t size)
{
	uint64_t value = 0;

	cursor->failed |= size > (size_t)(cursor->end - cursor->next);
	if (cursor->failed)
		return 0;
	memcpy(&value, cursor->next, MIN(size, sizeof(value)));
	cursor->next += size;
	return value;
}

static uint64_t take_leb128(struct cursor *cursor)
{
	uint64_t value = 0, byte = 0x80;

	for (unsigned shift = 0; byte & 0x80; shift += 7) {
		byte = take_bytes(cursor, 1);
		value |= shift < 64 ? (byte & 0x7f) << shift : 0;
	}
	return value;
}

/* Returns whether it is one that advances, and then sets DISTANCE. */
static bool take_instruction(struct cursor *cursor, uint64_t *distance)
{
	uint8_t byte = take_bytes(cursor, 1), opcode = byte & OPCODE_MASK ?: byte;

	if (opcode == DW_CFA_advance_loc) {
		*distance = byte & ~OPCODE_MASK;
		return true;
	}
	if (opcode >= DW_CFA_advance_loc1 && opcode <= DW_CFA_advance_loc4) {
		*distance = take_bytes(cursor, 1 << (opcode - DW_CFA_advance_loc1));
		return true;
	}
	cursor->failed |= !operands_of[opcode];
	for (const char *operand = operands_of[opcode]; !cursor->failed && *operand; operand++) {
		uint64_t number = take_leb128(cursor);

		if (*operand == 'b')
			take_bytes(cursor, number);
	}
	return false;
}

/* The copy has got to WRITTEN, and the trampolines from NEXT on are yet to come. */
struct copy {
	struct assembler *out;
	uint64_t written;
	const struct trampoline_row *next, *end;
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
			       uint64_t start, const struct trampoline_row *trampolines,
			       size_t count)
{
	struct cursor cursor = { program, program + size, false };
	struct copy copy = { out, start, trampolines, trampolines + count };

	for (uint64_t address = start, distance; cursor.next < cursor.end && !cursor.failed;) {
		const uint8_t *instruction = cursor.next;

		if (!take_instruction(&cursor, &distance)) {
			emit_data(out, instruction, cursor.next - instruction);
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
