#include "user/binary/slots.h"

#include "user/arch/instruction.h"
#include "user/base/memory.h"

#include <string.h>

#define MAX_SLOTS (1 << 16)

/* A section as it lies in the file. libelf would copy or inflate one of any size. */
struct table {
	const char *bytes;
	size_t size;
	GElf_Shdr header;
};

static struct table table_at(Elf *elf, size_t index)
{
	struct table table = { 0 };
	size_t file_size;
	const char *file = elf_rawfile(elf, &file_size);

	if (file && gelf_getshdr(elf_getscn(elf, index), &table.header) &&
	    table.header.sh_offset <= file_size &&
	    table.header.sh_size <= file_size - table.header.sh_offset) {
		table.bytes = file + table.header.sh_offset;
		table.size = table.header.sh_size;
	}
	return table;
}

static bool read_row(const struct table *table, size_t index, void *row, size_t row_size)
{
	if (index >= table->size / row_size)
		return false;
	memcpy(row, table->bytes + index * row_size, row_size);
	return true;
}

static struct destination of_symbol(Elf *elf, size_t symbol_table, size_t index)
{
	const struct table symbols = table_at(elf, symbol_table);
	const struct table names = table_at(elf, symbols.header.sh_link);
	Elf64_Sym symbol;

	if (!read_row(&symbols, index, &symbol, sizeof(symbol)) || symbol.st_name >= names.size ||
	    !memchr(names.bytes + symbol.st_name, '\0', names.size - symbol.st_name) ||
	    ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT)
		return (struct destination){ 0 };
	return (struct destination){
		.address = symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value,
		.name = names.bytes + symbol.st_name,
		.is_chosen = ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC,
	};
}

static bool is_in_offset_table(Elf *elf, uint64_t slot)
{
	GElf_Shdr header;

	return gelf_getshdr(elf_file_section(elf, ".got"), &header) &&
	       slot - header.sh_addr < header.sh_size;
}

static struct destination of_relocation(Elf *elf, const struct table *table, const Elf64_Rela *row)
{
	switch (ELF64_R_TYPE(row->r_info)) {
	case RELOCATION_JUMP_SLOT:
	case RELOCATION_GLOBAL_DATA:
		return of_symbol(elf, table->header.sh_link, ELF64_R_SYM(row->r_info));
	case RELOCATION_IFUNC:
		return (struct destination){ .address = row->r_addend, .is_chosen = true };
	case RELOCATION_RELATIVE:
		return (struct destination){
			.address = is_in_offset_table(elf, row->r_offset) ? row->r_addend : 0,
		};
	default:
		return (struct destination){ 0 };
	}
}

/* The file itself has the address, if it is not position-independent or its relocations are packed.
 */
static struct destination unrelocated(Elf *elf, uint64_t slot)
{
	const struct table words = table_at(elf, elf_ndxscn(elf_file_section(elf, ".got")));
	struct destination destination = { 0 };

	read_row(&words, (slot - words.header.sh_addr) / sizeof(uint64_t), &destination.address,
		 sizeof(uint64_t));
	return destination;
}

struct destination slot_destination(Elf *elf, uint64_t slot)
{
	size_t count = 0;

	/* The short table, that of the procedure linkage table's slots, comes last. */
	for (elf_getshdrnum(elf, &count); count--;) {
		const struct table table = table_at(elf, count);
		Elf64_Rela row;

		if (table.header.sh_type != SHT_RELA || !(table.header.sh_flags & SHF_ALLOC))
			continue;
		for (size_t i = 0; read_row(&table, i, &row, sizeof(row)); i++)
			if (row.r_offset == slot)
				return of_relocation(elf, &table, &row);
	}
	return unrelocated(elf, slot);
}

static void apply_relocations(struct slot_table *slots, Elf *elf, const struct table *table)
{
	Elf64_Rela row;

	for (size_t i = 0; read_row(table, i, &row, sizeof(row)); i++) {
		const struct destination *slot = slot_table_at(slots, row.r_offset);

		if (slot)
			slots->all[slot - slots->all] =
				ELF64_R_TYPE(row.r_info) == RELOCATION_RELATIVE
					? (struct destination){ .address = row.r_addend }
					: of_relocation(elf, table, &row);
	}
}

struct slot_table slot_table_read(Elf *elf, const char *section_name)
{
	const struct table words = table_at(elf, elf_ndxscn(elf_file_section(elf, section_name)));
	struct slot_table slots = { words.header.sh_addr, NULL, words.size / sizeof(uint64_t) };
	size_t count = 0;

	if (!slots.count || slots.count > MAX_SLOTS)
		return (struct slot_table){ 0 };
	slots.all = NEW_ARRAY(struct destination, slots.count);
	for (size_t i = 0; i < slots.count; i++)
		read_row(&words, i, &slots.all[i].address, sizeof(uint64_t));
	for (elf_getshdrnum(elf, &count); count--;) {
		const struct table table = table_at(elf, count);

		if (table.header.sh_type == SHT_RELA && table.header.sh_flags & SHF_ALLOC)
			apply_relocations(&slots, elf, &table);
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
