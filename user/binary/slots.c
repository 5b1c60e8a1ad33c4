#include "user/binary/slots.h"

#include "user/arch/instruction.h"
#include "user/base/memory.h"

#include <string.h>

#define MAX_SLOTS (1 << 16)

static bool read_row(struct cursor table, size_t index, void *row, size_t row_size)
{
	if (index >= table.left / row_size)
		return false;
	memcpy(row, table.at + index * row_size, row_size);
	return true;
}

static struct destination of_symbol(Elf *elf, size_t symbol_table, size_t index)
{
	GElf_Shdr header;
	struct cursor symbols = elf_file_raw_section(elf, elf_getscn(elf, symbol_table), &header);
	struct cursor names = elf_file_raw_section(elf, elf_getscn(elf, header.sh_link), &header);
	Elf64_Sym symbol;

	if (!read_row(symbols, index, &symbol, sizeof(symbol)) || symbol.st_name >= names.left ||
	    !memchr(names.at + symbol.st_name, '\0', names.left - symbol.st_name) ||
	    ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT)
		return (struct destination){ 0 };
	return (struct destination){
		.address = symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value,
		.name = (const char *)names.at + symbol.st_name,
		.is_ifunc = ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC,
	};
}

/* Goes through the relocations that the dynamic linker applies. Set `elf`, and leave the rest zero.
 */
struct relocations {
	Elf *elf;
	size_t sections_read;
	GElf_Shdr header;
	struct cursor table;
	Elf64_Rela row;
};

/* It begins with the last section, which is the short table for the procedure linkage table. */
static bool next_relocation(struct relocations *at)
{
	size_t count = 0;

	while (at->header.sh_type != SHT_RELA || !(at->header.sh_flags & SHF_ALLOC) ||
	       !read_row(at->table, 0, &at->row, sizeof(at->row))) {
		if (elf_getshdrnum(at->elf, &count) || at->sections_read++ == count)
			return false;
		at->table = elf_file_raw_section(
			at->elf, elf_getscn(at->elf, count - at->sections_read), &at->header);
	}
	cursor_take(&at->table, sizeof(at->row));
	return true;
}

/* A relative relocation is taken to give a function only if TAKES_RELATIVE. */
static struct destination of_relocation(const struct relocations *at, bool takes_relative)
{
	switch (ELF64_R_TYPE(at->row.r_info)) {
	case RELOCATION_JUMP_SLOT:
	case RELOCATION_GLOBAL_DATA:
		return of_symbol(at->elf, at->header.sh_link, ELF64_R_SYM(at->row.r_info));
	case RELOCATION_IFUNC:
		return (struct destination){ .address = at->row.r_addend, .is_ifunc = true };
	case RELOCATION_RELATIVE:
		return (struct destination){ .address = takes_relative ? at->row.r_addend : 0 };
	default:
		return (struct destination){ 0 };
	}
}

struct destination slot_destination(Elf *elf, uint64_t slot)
{
	GElf_Shdr header;
	struct cursor table = elf_file_raw_section(elf, elf_file_section(elf, ".got"), &header);
	/* The words of the global offset table from SLOT on; none if SLOT is not in it. */
	struct cursor word = cursor_from(table, slot - header.sh_addr);

	for (struct relocations at = { .elf = elf }; next_relocation(&at);)
		if (at.row.r_offset == slot)
			return of_relocation(&at, word.left);
	/* The file itself has the address, if it is not position-independent or its relocations are
	 * packed. */
	return (struct destination){ .address = cursor_number(&word, sizeof(uint64_t)) };
}

struct slot_table slot_table_read(Elf *elf, const char *section_name)
{
	GElf_Shdr header;
	struct cursor words =
		elf_file_raw_section(elf, elf_file_section(elf, section_name), &header);
	struct slot_table slots = { header.sh_addr, NULL, words.left / sizeof(uint64_t) };

	if (!slots.count || slots.count > MAX_SLOTS)
		return (struct slot_table){ 0 };
	slots.all = NEW_ARRAY(struct destination, slots.count);
	for (size_t i = 0; i < slots.count; i++)
		slots.all[i].address = cursor_number(&words, sizeof(uint64_t));
	for (struct relocations at = { .elf = elf }; next_relocation(&at);) {
		const struct destination *slot = slot_table_at(&slots, at.row.r_offset);

		if (slot)
			slots.all[slot - slots.all] = of_relocation(&at, true);
	}
	return slots;
}

const struct destination *slot_table_at(const struct slot_table *slots, uint64_t address)
{
	uint64_t offset = address - slots->start;

	return offset % sizeof(uint64_t) == 0 && offset / sizeof(uint64_t) < slots->count
		       ? &slots->all[offset / sizeof(uint64_t)]
		       : NULL;
}
