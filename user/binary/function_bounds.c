#include "user/binary/function_bounds.h"

#include "user/base/memory.h"

#include <dwarf.h>

#define MAX_FUNCTION_BYTES (16 * KIB)

static bool may_be_last(const struct code_reader *code, const struct instruction *at)
{
	struct instruction next;

	if (at->flow == FLOW_CALL)
		return !code_decode(code, at->address + at->length, &next) || next.is_padding;
	return at->flow != FLOW_ON && at->flow != FLOW_BRANCH;
}

struct span function_from(const struct code_reader *code, uint64_t start)
{
	struct span function = { start, start };
	struct instruction at;
	uint64_t furthest = start;

	while (function.end - start < MAX_FUNCTION_BYTES && code_decode(code, function.end, &at)) {
		function.end += at.length;
		if (at.flow == FLOW_BRANCH && at.target - start < MAX_FUNCTION_BYTES)
			furthest = MAX(furthest, at.target);
		if (furthest < function.end && may_be_last(code, &at))
			break;
	}
	return function;
}

/* A function reaches at most to the next one in the index. That is a table of pairs, a function and
 * its description, which count from the start of the section. */
static struct span look_in_index(const struct code_reader *code, uint64_t address)
{
	GElf_Shdr header;
	struct cursor index = elf_file_raw_section(
		code->elf, elf_file_section(code->elf, ".eh_frame_hdr"), &header);
	struct span found = { 0, UINT64_MAX };

	/* Only the encodings that every linker writes are read. */
	cursor_take(&index, 2); /* the version, and how the address of .eh_frame is encoded */

	uint64_t count_encoding = cursor_number(&index, 1),
		 table_encoding = cursor_number(&index, 1);

	if (count_encoding != DW_EH_PE_udata4 ||
	    table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return (struct span){ 0 };
	cursor_take(&index, 4); /* that address */
	for (uint64_t count = cursor_number(&index, 4); count-- && index.left >= 8;) {
		uint64_t start = header.sh_addr + (int32_t)cursor_number(&index, 8);

		if (start <= address)
			found.start = MAX(found.start, start);
		else
			found.end = MIN(found.end, start);
	}
	return found.start && cfi_stated_rule(code->cfi, address).word ? found : (struct span){ 0 };
}

struct span function_around(const struct code_reader *code, uint64_t address)
{
	struct symbol function;

	return elf_file_function_at(code->elf, address, &function) ? symbol_span(&function)
								   : look_in_index(code, address);
}
