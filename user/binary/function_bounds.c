#include "user/binary/function_bounds.h"

#include "user/base/memory.h"

#include <dwarf.h>
#include <string.h>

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

struct search {
	uint64_t address;
	struct span found;
};

static void match_symbol(void *context, const struct symbol *symbol)
{
	struct search *search = context;

	if (symbol->type == STT_FUNC && search->address - symbol->address < symbol->size)
		search->found = (struct span){ symbol->address, symbol->address + symbol->size };
}

/* The start of .eh_frame_hdr, as every linker writes it. A sorted table follows. */
struct index_header {
	uint8_t version, pointer_encoding, count_encoding, table_encoding;
	int32_t frames;
	uint32_t count;
};

/* Both count from the start of the section. */
struct index_row {
	int32_t function, description;
};

/* A function reaches at most to the next one in the index. */
static struct span look_in_index(const struct code_reader *code, uint64_t address)
{
	Elf_Scn *section = elf_file_section(code->elf, ".eh_frame_hdr");
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
	struct index_header index;
	struct span found = { 0, UINT64_MAX };
	GElf_Shdr header;

	if (!data || !data->d_buf || data->d_size < sizeof(index) ||
	    !gelf_getshdr(section, &header))
		return (struct span){ 0 };
	memcpy(&index, data->d_buf, sizeof(index));
	if (index.count_encoding != DW_EH_PE_udata4 ||
	    index.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return (struct span){ 0 };
	for (size_t at = sizeof(index);
	     index.count-- && at + sizeof(struct index_row) <= data->d_size;
	     at += sizeof(struct index_row)) {
		struct index_row row;

		memcpy(&row, (const char *)data->d_buf + at, sizeof(row));

		uint64_t start = header.sh_addr + row.function;

		if (start <= address)
			found.start = MAX(found.start, start);
		else
			found.end = MIN(found.end, start);
	}
	return found.start && cfi_stated_rule(code->cfi, address).word ? found : (struct span){ 0 };
}

struct span function_around(const struct code_reader *code, uint64_t address)
{
	struct search search = { .address = address };

	elf_file_symbols(code->elf, match_symbol, &search);
	return search.found.end ? search.found : look_in_index(code, address);
}
