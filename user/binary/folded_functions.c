/* gold leaves out the symbol of a static function that it folds away. Its DWARF stays, at the
 * address of the copy that was kept, and stands in for the symbol. */
#include "user/binary/demangle.h"
#include "user/binary/dwarf_entries.h"
#include "user/binary/dwarf_units.h"
#include "user/binary/functions.h"

#include <dwarf.h>

struct search {
	const struct lookup *lookup;
	struct functions *functions;
	uint32_t *static_counts; /* for each address, of the static functions that are defined there
				  */
};

bool may_have_lost_twins(int fd)
{
	SCOPED_ELF Elf *elf = elf_file_open(fd);

	return elf_file_section(elf, GOLD_NOTE);
}

static bool has_symbol(const struct function *function, const char *name)
{
	for (size_t i = 0; i < function->count; i++)
		if (has_key(symbol_keys(&function->symbols[i]), lookup_key(name)))
			return true;
	return false;
}

static void add_twin(struct search *search, size_t index, Dwarf_Die *entry, const char *name)
{
	struct functions *functions = search->functions;
	struct function *function = &functions->all[index];
	struct symbol symbol = *function->symbols;

	function->is_folded |= search->static_counts[index]++ > 0;
	if (has_symbol(function, name))
		return;

	char *copy = is_mangled(name) ? xstrdup(name) : entry_function(entry) ?: xstrdup(name);

	*APPEND(functions->lost_names, functions->lost_count) = copy;
	symbol.name = copy;
	symbol.binding = STB_LOCAL;
	*APPEND(function->symbols, function->count) = symbol;
	function->is_folded = true;
}

static void note_function(void *context, Dwarf_Die *entry, struct span range, size_t index)
{
	struct search *search = context;
	const struct symbol *symbol = search->functions->all[index].symbols;
	const char *name = entry_symbol(entry);

	if (symbol && name && symbol->address == range.start &&
	    symbol->size == range.end - range.start &&
	    !dwarf_hasattr_integrate(entry, DW_AT_external))
		add_twin(search, index, entry, name);
}

static void search_unit(void *context, struct unit *unit)
{
	struct search *search = context;
	struct code_ranges ranges = { .unit = unit, .entry = &unit->top };
	bool has_address = false;

	for (struct span range; !has_address && code_ranges_next(&ranges, &range);)
		for_each_address(i, search->lookup, range.start, range.end)
			has_address = true;
	if (has_address)
		unit_visit_functions(unit, search->lookup, note_function, search);
}

void functions_add_lost_twins(struct functions *functions, const struct lookup *lookup)
{
	SCOPED uint32_t *static_counts = NEW_ARRAY(uint32_t, lookup->count);

	if (may_have_lost_twins(lookup->module_fd))
		units_visit(lookup, search_unit,
			    &(struct search){ lookup, functions, static_counts });
}
