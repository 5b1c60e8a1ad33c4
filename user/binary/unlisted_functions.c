#include "user/binary/unlisted_functions.h"

#include "user/binary/demangle.h"
#include "user/binary/dwarf_entries.h"
#include "user/binary/dwarf_units.h"

#include <dwarf.h>

struct search {
	const struct lookup *lookup;
	struct functions *functions;
	uint32_t *static_counts; /* for each address, of the static functions that are defined there
				  */
};

bool may_have_unlisted_functions(int fd)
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

static void add_function(struct search *search, size_t index, Dwarf_Die *entry, const char *name)
{
	struct functions *functions = search->functions;
	struct function *function = &functions->all[index];
	struct symbol symbol = *function->symbols;

	function->is_folded |= search->static_counts[index]++ > 0;
	if (has_symbol(function, name))
		return;

	char *copy = is_mangled(name) ? xstrdup(name) : entry_function(entry) ?: xstrdup(name);

	*APPEND(functions->unlisted_names, functions->unlisted_count) = copy;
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
		add_function(search, index, entry, name);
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

void functions_add_unlisted(struct functions *functions, const struct lookup *lookup)
{
	SCOPED uint32_t *static_counts = NEW_ARRAY(uint32_t, lookup->count);

	if (may_have_unlisted_functions(lookup->module_fd))
		units_visit(lookup, search_unit,
			    &(struct search){ lookup, functions, static_counts });
}

void lookup_unlisted_functions(const struct lookup *lookup)
{
	SCOPED_FUNCTIONS struct functions functions = functions_read(lookup);

	functions_add_unlisted(&functions, lookup);
	for (size_t i = 0; i < lookup->count; i++)
		if (functions.all[i].is_folded)
			functions_answer(lookup, &functions, i);
}
