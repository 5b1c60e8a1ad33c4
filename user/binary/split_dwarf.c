#include "user/binary/split_dwarf.h"

#include "user/arch/instruction.h"
#include "user/binary/dwarf_entries.h"

#include <dwarf.h>

#define ADDRESS_BYTES 8

enum part { ENTRIES, ABBREVIATIONS, STRING_OFFSETS, RANGE_LISTS, STRINGS, ADDRESSES, PART_COUNT };

/* The sections of a unit, and their columns in a package's index. Units share the last two. */
static const struct {
	const char *name;
	uint32_t column;
} parts[PART_COUNT] = {
	[ENTRIES] = { ".debug_info.dwo", 1 },
	[ABBREVIATIONS] = { ".debug_abbrev.dwo", 3 },
	[STRING_OFFSETS] = { ".debug_str_offsets.dwo", 6 },
	[RANGE_LISTS] = { ".debug_rnglists.dwo", 8 },
	[STRINGS] = { ".debug_str.dwo", 0 },
	[ADDRESSES] = { ".debug_addr.dwo", 0 },
};

bool is_skeleton(Dwarf_Die *unit)
{
	return dwarf_hasattr(unit, DW_AT_dwo_name) || dwarf_hasattr(unit, DW_AT_GNU_dwo_name);
}

void split_file_close(struct split_file *file)
{
	if (file->elf) {
		elf_end(file->elf);
		close(file->fd);
		debug_sections_deinit(&file->sections);
	}
	*file = (struct split_file){ 0 };
}

/* The row of the unit in a package's index, from 1; or 0. The index is a hash table of ids. */
static uint64_t row_of(uint64_t id, struct cursor ids, struct cursor rows, uint64_t slot_count)
{
	uint64_t slot = id, stride = id >> 32 | 1;

	for (uint64_t i = 0; i < slot_count; i++, slot += stride) {
		struct cursor row_at = cursor_from(rows, slot % slot_count * 4);
		struct cursor id_at = cursor_from(ids, slot % slot_count * 8);
		uint64_t row = cursor_number(&row_at, 4);

		if (!row || cursor_number(&id_at, 8) == id)
			return row;
	}
	return 0;
}

/* Narrows the sections of a package to one unit's parts of them. */
static bool find_in_index(struct cursor index, uint64_t id, struct cursor sections[PART_COUNT])
{
	cursor_take(&index, 4); /* the version: 2 and 5 agree on all that is read here */

	uint64_t row_bytes = cursor_number(&index, 4) * 4, row_count = cursor_number(&index, 4);
	uint64_t slot_count = cursor_number(&index, 4);
	struct cursor ids = cursor_take(&index, slot_count * 8);
	struct cursor rows = cursor_take(&index, slot_count * 4);
	struct cursor columns = cursor_take(&index, row_bytes);
	uint64_t row = row_of(id, ids, rows, slot_count);
	struct cursor offsets = cursor_from(index, (row - 1) * row_bytes);
	struct cursor sizes = cursor_from(offsets, row_count * row_bytes);

	while (row && columns.left) {
		uint64_t column = cursor_number(&columns, 4), offset = cursor_number(&offsets, 4);
		uint64_t size = cursor_number(&sizes, 4);

		for (enum part part = 0; column && part < PART_COUNT; part++) {
			struct cursor rest = cursor_from(sections[part], offset);

			if (parts[part].column == column)
				sections[part] = cursor_take(&rest, size);
		}
	}
	return row && !sizes.failed;
}

static Elf_Scn *add_section(Elf *view, uint32_t type, size_t name, struct cursor bytes)
{
	Elf_Scn *section = elf_newscn(view);
	Elf_Data *data = elf_newdata(section);

	if (!data)
		return NULL;
	data->d_buf = (void *)bytes.at;
	data->d_size = bytes.left;
	gelf_update_shdr(section,
			 &(GElf_Shdr){ .sh_name = name, .sh_type = type, .sh_size = bytes.left });
	return section;
}

/* An ELF file that exists only in libelf's tables. It is never written, to FD or anywhere. */
static Elf *make_view(int fd, const struct cursor sections[PART_COUNT])
{
	static const char names[] = "\0.debug_info.dwo\0.debug_abbrev.dwo\0.debug_str_offsets.dwo\0"
				    ".debug_rnglists.dwo\0.debug_str.dwo\0.debug_addr.dwo";
	Elf *view = elf_begin(fd, ELF_C_WRITE, NULL);
	Elf64_Ehdr *header = elf64_newehdr(view);
	const struct cursor table = { (const uint8_t *)names, sizeof(names), false };

	if (!header)
		return view;
	header->e_ident[EI_CLASS] = ELFCLASS64;
	header->e_ident[EI_DATA] = ELFDATA2LSB;
	header->e_machine = ELF_MACHINE;
	header->e_shstrndx = elf_ndxscn(add_section(view, SHT_STRTAB, 0, table));
	for (size_t part = 0, name = 1; part < PART_COUNT; name += strlen(parts[part++].name) + 1)
		if (sections[part].left)
			add_section(view, SHT_PROGBITS, name, sections[part]);
	return view;
}

static void close_view(struct split_unit *unit)
{
	dwarf_end(unit->dwarf);
	elf_end(unit->view);
	unit->dwarf = NULL;
	unit->view = NULL;
}

static bool find_in_view(struct split_unit *unit, int fd, const struct cursor sections[PART_COUNT],
			 uint64_t id)
{
	Dwarf_CU *at = NULL;
	uint64_t found;

	unit->view = make_view(fd, sections);
	unit->dwarf = unit->view ? dwarf_begin_elf(unit->view, DWARF_C_READ, NULL) : NULL;
	unit->entries = sections[ENTRIES];
	while (!dwarf_get_units(unit->dwarf, at, &at, NULL, NULL, NULL, NULL))
		if (!dwarf_cu_info(at, &unit->version, NULL, &unit->root, NULL, &found, NULL,
				   &unit->offset_size) &&
		    found == id && unit->root.addr)
			return true;
	close_view(unit);
	return false;
}

static bool find_in_file(struct split_unit *unit, const struct split_file *file, uint64_t id)
{
	struct cursor index = debug_section_bytes(file->elf, ".debug_cu_index");
	struct cursor sections[PART_COUNT];

	for (enum part part = 0; part < PART_COUNT; part++)
		sections[part] = debug_section_bytes(file->elf, parts[part].name);
	sections[ADDRESSES] = unit->addresses;
	if (index.left && !find_in_index(index, id, sections))
		return false;
	unit->lists = sections[RANGE_LISTS];
	if (find_in_view(unit, file->fd, sections, id))
		return true;
	/* With -fdebug-types-section each type has a section of the same name as the unit's. */
	for (Elf_Scn *section = elf_file_section(file->elf, parts[ENTRIES].name);
	     !index.left &&
	     (section = elf_file_next_section(file->elf, section, parts[ENTRIES].name));) {
		sections[ENTRIES] = debug_section_contents(section);
		if (find_in_view(unit, file->fd, sections, id))
			return true;
	}
	return false;
}

/* Leaves FILE open if it has the unit. A stale file of the right name does not. */
static bool search(const struct lookup *lookup, const char *path, uint64_t id,
		   struct split_file *file, struct split_unit *unit)
{
	for (uint32_t attempt = 0; lookup->open_split && attempt < MAX_SPLIT_ATTEMPTS; attempt++) {
		SCOPED_FD int fd = lookup->open_split(lookup->context, path, attempt);

		if (fd < 0)
			break;
		if (!(file->elf = elf_file_open(fd)))
			continue;
		file->fd = take_fd(&fd);
		if (debug_sections_inflate(file->elf, &file->sections) &&
		    find_in_file(unit, file, id))
			return true;
		split_file_close(file);
	}
	return false;
}

static bool find_in_packages(struct split_files *files, uint64_t id, struct split_unit *unit)
{
	struct split_file other = { 0 };

	if (files->package.elf && find_in_file(unit, &files->package, id))
		return true;
	if (!search(files->lookup, NULL, id, &other, unit))
		return false;
	split_file_close(&files->package);
	files->package = other;
	return true;
}

static char *path_of(Dwarf_Die *skeleton)
{
	const char *directory = entry_own_text(skeleton, DW_AT_comp_dir);
	const char *name = entry_own_text(skeleton, DW_AT_dwo_name) ?:
			   entry_own_text(skeleton, DW_AT_GNU_dwo_name) ?:
									  "";

	return directory && *name != '/' ? xasprintf("%s/%s", directory, name) : xstrdup(name);
}

static void find_range_lists(struct split_unit *unit, Elf *skeletons, Dwarf_Die *skeleton)
{
	const unsigned header_bytes = unit->offset_size == 8 ? 20 : 12;

	if (unit->version < 5) {
		unit->lists = cursor_from(debug_section_bytes(skeletons, ".debug_ranges"),
					  entry_number(skeleton, DW_AT_GNU_ranges_base, 0));
	} else if (unit->lists.left) {
		unit->list_offsets = cursor_from(unit->lists, header_bytes);
	} else {
		/* Before version 11, gcc left them with the skeleton. */
		unit->lists = debug_section_bytes(skeletons, ".debug_rnglists");
		unit->list_offsets =
			cursor_from(unit->lists, entry_number(skeleton, DW_AT_rnglists_base, 0));
	}
}

bool split_unit_open(struct split_files *files, Dwarf_Die *skeleton, struct split_unit *unit)
{
	SCOPED char *path = path_of(skeleton);
	uint64_t id = 0,
		 first_address = entry_number(skeleton, DW_AT_addr_base,
					      entry_number(skeleton, DW_AT_GNU_addr_base, 0));

	*unit = (struct split_unit){
		.addresses = cursor_from(debug_section_bytes(files->skeletons, ".debug_addr"),
					 first_address),
		.base_address = entry_address(skeleton, DW_AT_low_pc),
	};
	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	if (!find_in_packages(files, id, unit) &&
	    !search(files->lookup, path, id, &unit->own, unit))
		return false;
	find_range_lists(unit, files->skeletons, skeleton);
	return true;
}

void split_unit_close(struct split_unit *unit)
{
	close_view(unit);
	split_file_close(&unit->own);
}

struct cursor split_unit_range_list(const struct split_unit *unit, const Dwarf_Attribute *ranges)
{
	struct cursor value = cursor_from(unit->entries, ranges->valp - unit->entries.at);

	if (ranges->form != DW_FORM_rnglistx)
		return cursor_from(unit->lists, cursor_number(&value, unit->offset_size));

	struct cursor offset =
		cursor_from(unit->list_offsets, cursor_leb128(&value, false) * unit->offset_size);

	return offset.failed
		       ? offset
		       : cursor_from(unit->list_offsets, cursor_number(&offset, unit->offset_size));
}

static uint64_t indexed_address(const struct split_unit *unit, struct cursor *list)
{
	struct cursor address =
		cursor_from(unit->addresses, cursor_leb128(list, false) * ADDRESS_BYTES);

	return cursor_number(&address, ADDRESS_BYTES);
}

static bool next_range_of_version_4(struct cursor *list, uint64_t *base, struct span *range)
{
	for (;;) {
		uint64_t start = cursor_number(list, ADDRESS_BYTES);
		uint64_t end = cursor_number(list, ADDRESS_BYTES);

		if (start != UINT64_MAX || list->failed) {
			*range = (struct span){ *base + start, *base + end };
			return (start || end) && !list->failed;
		}
		*base = end;
	}
}

bool split_unit_next_range(const struct split_unit *unit, struct cursor *list, uint64_t *base,
			   struct span *range)
{
	if (unit->version < 5)
		return next_range_of_version_4(list, base, range);

	uint64_t kind;

	while ((kind = cursor_number(list, 1)) == DW_RLE_base_addressx ||
	       kind == DW_RLE_base_address)
		*base = kind == DW_RLE_base_address ? cursor_number(list, ADDRESS_BYTES)
						    : indexed_address(unit, list);
	switch (kind) {
	case DW_RLE_offset_pair:
		range->start = *base + cursor_leb128(list, false);
		range->end = *base + cursor_leb128(list, false);
		break;
	case DW_RLE_startx_endx:
	case DW_RLE_startx_length:
		range->start = indexed_address(unit, list);
		range->end = kind == DW_RLE_startx_endx ? indexed_address(unit, list)
							: range->start + cursor_leb128(list, false);
		break;
	case DW_RLE_start_end:
	case DW_RLE_start_length:
		range->start = cursor_number(list, ADDRESS_BYTES);
		range->end = kind == DW_RLE_start_end ? cursor_number(list, ADDRESS_BYTES)
						      : range->start + cursor_leb128(list, false);
		break;
	default:
		return false;
	}
	return !list->failed;
}
