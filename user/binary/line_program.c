#include "user/binary/line_program.h"

#include <dwarf.h>

struct machine {
	/* From the header. */
	uint8_t instruction_bytes, line_range, opcode_base;
	int8_t line_base;
	struct cursor operand_counts; /* of the standard opcodes, from the first */

	uint64_t address;
	struct line line;
	struct line_row row; /* the latest, whose end is not known yet */
	bool in_sequence;

	struct span code;
	row_visitor *visit;
	void *context;
};

static const struct line first_line = { .file = 1, .number = 1 };

/* Returns the instructions. The lists of directories and files are left to libdw. */
static struct cursor read_header(struct cursor table, struct machine *machine)
{
	unsigned offset_size;
	struct cursor program = cursor_take_table(&table, &offset_size);
	uint64_t version = cursor_number(&program, 2);

	cursor_take(&program, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */

	struct cursor header = cursor_take(&program, cursor_number(&program, offset_size));

	machine->instruction_bytes = cursor_number(&header, 1);
	cursor_take(&header, version >= 4 ? 2 : 1); /* operations per instruction, and is_stmt */
	machine->line_base = (int8_t)cursor_number(&header, 1);
	machine->line_range = cursor_number(&header, 1);
	machine->opcode_base = cursor_number(&header, 1);
	machine->operand_counts = header;
	if (header.failed || version < 2 || version > 5 || !machine->line_range ||
	    !machine->opcode_base)
		return (struct cursor){ .failed = true };
	return program;
}

static void add_row(struct machine *machine)
{
	struct line_row *row = &machine->row;

	row->end = machine->address;
	if (!machine->in_sequence) {
		row->sequence_start = machine->address;
		row->opening = machine->line;
	} else if (row->start < row->end && span_holds(machine->code, row->sequence_start)) {
		machine->visit(machine->context, row);
	}
	row->start = machine->address;
	row->line = machine->line;
	machine->in_sequence = true;
}

static void advance(struct machine *machine, uint64_t instructions)
{
	machine->address += instructions * machine->instruction_bytes;
}

static void run_extended(struct machine *machine, struct cursor instruction)
{
	uint64_t opcode = cursor_number(&instruction, 1);

	if (opcode == DW_LNE_set_address) {
		machine->address = cursor_number(&instruction, instruction.left);
	} else if (opcode == DW_LNE_end_sequence) {
		add_row(machine);
		machine->in_sequence = false;
		machine->address = 0;
		machine->line = first_line;
	}
}

static void skip_operands(const struct machine *machine, uint8_t opcode, struct cursor *program)
{
	struct cursor count = cursor_from(machine->operand_counts, opcode - 1);

	for (uint64_t left = cursor_number(&count, 1); left; left--)
		cursor_leb128(program, false);
}

static void run_instruction(struct machine *machine, struct cursor *program)
{
	uint8_t opcode = cursor_number(program, 1);

	if (opcode >= machine->opcode_base) {
		int special = opcode - machine->opcode_base;

		advance(machine, special / machine->line_range);
		machine->line.number += machine->line_base + special % machine->line_range;
		add_row(machine);
		return;
	}
	switch (opcode) {
	case 0:
		run_extended(machine, cursor_take(program, cursor_leb128(program, false)));
		break;
	case DW_LNS_copy:
		add_row(machine);
		break;
	case DW_LNS_advance_pc:
		advance(machine, cursor_leb128(program, false));
		break;
	case DW_LNS_advance_line:
		machine->line.number += cursor_leb128(program, true);
		break;
	case DW_LNS_set_file:
		machine->line.file = cursor_leb128(program, false);
		break;
	case DW_LNS_const_add_pc:
		advance(machine, (UINT8_MAX - machine->opcode_base) / machine->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		machine->address += cursor_number(program, 2);
		break;
	default:
		skip_operands(machine, opcode, program);
	}
}

bool line_program_run(struct cursor table, struct span code, row_visitor *visit, void *context)
{
	struct machine machine = {
		.line = first_line, .code = code, .visit = visit, .context = context
	};
	struct cursor program = read_header(table, &machine);

	while (program.left)
		run_instruction(&machine, &program);
	return !program.failed;
}
