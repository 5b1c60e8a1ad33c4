#include "user/binary/dwarf_units.h"

#include "user/binary/dwarf_entries.h"

#include <dwarf.h>

struct debug_info {
	struct span code; /* from the first section of code to the last */
	struct cursor lines;
	struct split_files splits;
	bool is_corrupt;
};

/* A debug file has the headers of the module's sections too. Segments would not do, as the one with
 * the code may begin at address 0. */
static struct span code_of(Elf *elf)
{
	struct span code = { UINT64_MAX, 0 };
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
			code = (struct span){ MIN(code.start, header.sh_addr),
					      MAX(code.end, header.sh_addr + header.sh_size) };
	return code;
}

Dwarf_Die *unit_root(struct unit *unit)
{
	if (!unit->looked_for_split && is_skeleton(&unit->top))
		split_unit_open(&unit->info->splits, &unit->top, &unit->split);
	unit->looked_for_split = true;
	return unit->split.dwarf ? &unit->split.root : &unit->top;
}

/* With -fsplit-dwarf-inlining, a skeleton has the inlined calls itself. */
bool unit_lacks_split(struct unit *unit)
{
	return is_skeleton(&unit->top) && !unit->split.dwarf && dwarf_haschildren(&unit->top) <= 0;
}

void unit_visit_lines(struct unit *unit, row_visitor *visit, void *context)
{
	struct debug_info *info = unit->info;
	struct cursor table =
		cursor_from(info->lines, entry_number(&unit->top, DW_AT_stmt_list, -1));

	if (dwarf_hasattr(&unit->top, DW_AT_stmt_list) &&
	    !line_program_run(table, info->code, visit, context))
		info->is_corrupt = true;
}

const char *unit_file(struct unit *unit, uint64_t index)
{
	Dwarf_Files *files;

	return dwarf_getsrcfiles(&unit->top, &files, NULL)
		       ? NULL
		       : dwarf_filesrc(files, index, NULL, NULL);
}

static bool next_range(struct code_ranges *ranges, struct span *range)
{
	const struct split_unit *split = &ranges->unit->split;
	Dwarf_Attribute list;

	if (!ranges->has_begun && split->dwarf && ranges->entry->cu == split->root.cu &&
	    dwarf_attr(ranges->entry, DW_AT_ranges, &list)) {
		ranges->is_split_list = true;
		ranges->list = split_unit_range_list(split, &list);
		ranges->base = split->base_address;
	}
	ranges->has_begun = true;
	if (ranges->is_split_list)
		return split_unit_next_range(split, &ranges->list, &ranges->base, range);
	ranges->offset = dwarf_ranges(ranges->entry, ranges->offset, &ranges->base, &range->start,
				      &range->end);
	return ranges->offset > 0;
}

bool code_ranges_next(struct code_ranges *ranges, struct span *range)
{
	while (next_range(ranges, range))
		if (span_holds(ranges->unit->info->code, range->start))
			return true;
	return false;
}

bool entry_holds(struct unit *unit, Dwarf_Die *entry, uint64_t address)
{
	struct code_ranges ranges = { .unit = unit, .entry = entry };

	for (struct span range; code_ranges_next(&ranges, &range);)
		if (span_holds(range, address))
			return true;
	return false;
}

static bool visit_units(const struct lookup *lookup, Elf *holder, Elf *shared, unit_visitor *visit,
			void *context)
{
	Dwarf *dwarf = dwarf_begin_elf(holder, DWARF_C_READ, NULL);
	Dwarf *shared_dwarf = shared ? dwarf_begin_elf(shared, DWARF_C_READ, NULL) : NULL;
	struct debug_info info = {
		.code = code_of(holder),
		.lines = debug_section_bytes(holder, ".debug_line"),
		.splits = { .lookup = lookup, .skeletons = holder },
	};
	Dwarf_CU *at = NULL;
	Dwarf_Die top;
	int status;

	if (dwarf && shared_dwarf)
		dwarf_setalt(dwarf, shared_dwarf);
	while (!(status = dwarf_get_units(dwarf, at, &at, NULL, NULL, &top, NULL))) {
		struct unit unit = { .info = &info, .top = top };

		if (top.addr && dwarf_tag(&top) != DW_TAG_type_unit)
			visit(context, &unit);
		split_unit_close(&unit.split);
	}
	split_file_close(&info.splits.package);
	dwarf_end(dwarf);
	dwarf_end(shared_dwarf);
	return status > 0 && !info.is_corrupt;
}

static bool has_dwarf(Elf *elf)
{
	return elf_file_section(elf, ".debug_info") || elf_file_section(elf, ".zdebug_info");
}

bool units_visit(const struct lookup *lookup, unit_visitor *visit, void *context)
{
	SCOPED_ELF Elf *module = elf_file_open(lookup->module_fd);
	SCOPED_ELF Elf *debug = elf_file_open(lookup->debug_fd);
	SCOPED_ELF Elf *shared = elf_file_open(lookup->shared_fd);
	Elf *holder = has_dwarf(debug) ? debug : module;
	SCOPED_SECTIONS struct debug_sections sections = { 0 };

	if (!has_dwarf(holder))
		return true;
	return debug_sections_inflate(holder, &sections) &&
	       debug_sections_inflate(shared, &sections) &&
	       visit_units(lookup, holder, shared, visit, context);
}

struct function_search {
	struct unit *unit;
	const struct lookup *lookup;
	function_visitor *visit;
	void *context;
};

/* A function may be defined anywhere in the tree: in a namespace, or in a class in a function. */
static bool match_function(void *context, Dwarf_Die *entry)
{
	const struct function_search *search = context;
	struct code_ranges ranges = { .unit = search->unit, .entry = entry };
	struct span range;

	while (dwarf_tag(entry) == DW_TAG_subprogram && code_ranges_next(&ranges, &range))
		for_each_address(i, search->lookup, range.start, range.end)
			search->visit(search->context, entry, range, i);
	return true;
}

void unit_visit_functions(struct unit *unit, const struct lookup *lookup, function_visitor *visit,
			  void *context)
{
	entry_visit_tree(unit_root(unit), match_function,
			 &(struct function_search){ unit, lookup, visit, context });
}
