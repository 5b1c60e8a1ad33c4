#include "user/arch/frame_rows.h"

#include <dwarf.h>

#define WORD_BYTES 8
#define DWARF_RETURN_ADDRESS 16

/* clang-format off */
static const struct { enum site_register which; uint8_t number; } callee_saved[] = {
	{ REGISTER_BX, 3 }, { REGISTER_BP, 6 },
	{ REGISTER_R12, 12 }, { REGISTER_R13, 13 }, { REGISTER_R14, 14 }, { REGISTER_R15, 15 },
};
/* clang-format on */

struct frame_row row_after(const struct instruction *steps, size_t count)
{
	struct frame_row row = { 0 };

	for (const struct instruction *step = steps; step < steps + count; step++) {
		if (step->sp_effect == SP_MOVED)
			row.depth -= step->sp_offset;
		if (register_set(step->pushes) & CALLEE_SAVED && !row.saved[step->pushes])
			row.saved[step->pushes] = row.depth;
	}
	return row;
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
