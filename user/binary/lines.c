/* Files, lines and inlined calls from DWARF. */
#include "user/binary/lookup.h"

#include "user/binary/debug_sections.h"
#include "user/binary/demangle.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define MAX_NESTING 256

/* The function that holds an address, then each call inlined into the one before. */
struct chain {
	Dwarf_Die *calls;
	size_t count;
	bool answered;
};

struct search {
	const struct lookup *lookup;
	struct chain *chains; /* for each address */
};

typedef void address_visitor(struct search *search, size_t index, Dwarf_Die *die);

/* Returns how many of the addresses lie in DIE. VISIT may be NULL. */
static size_t visit_addresses_in(struct search *search, Dwarf_Die *die, address_visitor *visit)
{
	const struct lookup *lookup = search->lookup;
	Dwarf_Addr base, start, end;
	size_t count = 0;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		/* The linker leaves code that it discarded at address 0. */
		for (size_t i = lookup_first_from(lookup, start);
		     start && i < lookup->count && lookup->addresses[i] < end; i++) {
			if (search->chains[i].answered)
				continue;
			count++;
			if (visit)
				visit(search, i, die);
		}
	}
	return count;
}

static void add_call(struct search *search, size_t index, Dwarf_Die *die)
{
	struct chain *chain = &search->chains[index];

	if (dwarf_tag(die) == DW_TAG_subprogram)
		chain->count = 0;
	if (chain->count < MAX_INLINE_DEPTH)
		*APPEND(chain->calls, chain->count) = *die;
}

/* A function may be defined anywhere in the tree: in a namespace, or in a class in a function. */
static void find_calls(struct search *search, Dwarf_Die *parent, int nesting)
{
	Dwarf_Die die;

	if (nesting > MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
			visit_addresses_in(search, &die, add_call);
		find_calls(search, &die, nesting + 1);
	} while (!dwarf_siblingof(&die, &die));
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name, Dwarf_Word otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? otherwise : number;
}

static Dwarf_Die declaration_of(Dwarf_Die die)
{
	Dwarf_Attribute link;

	for (int hops = 0; hops < 8; hops++)
		if (!(dwarf_attr(&die, DW_AT_abstract_origin, &link) ||
		      dwarf_attr(&die, DW_AT_specification, &link)) ||
		    !dwarf_formref_die(&link, &die))
			break;
	return die;
}

/* A C++ function with internal linkage has no mangled name, so its scopes are looked up. */
static char *qualified_name(Dwarf_Die *call, const char *name)
{
	Dwarf_Die declaration = declaration_of(*call), unit;
	int language = dwarf_diecu(&declaration, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
	bool is_c = language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11;
	SCOPED Dwarf_Die *scopes = NULL;
	int count = is_c ? 0 : dwarf_getscopes_die(&declaration, &scopes);
	char *qualified = xstrdup(name);

	for (int i = 1; i < count - 1; i++) {
		const char *scope = text_of(&scopes[i], DW_AT_name);

		if (!scope && dwarf_tag(&scopes[i]) == DW_TAG_namespace)
			scope = "(anonymous namespace)";
		if (scope)
			qualified = reconcat(qualified, scope, "::", qualified, NULL);
	}
	return qualified;
}

static char *function_of(Dwarf_Die *call)
{
	const char *mangled =
		text_of(call, DW_AT_linkage_name) ?: text_of(call, DW_AT_MIPS_linkage_name);
	const char *name = text_of(call, DW_AT_name);

	if (mangled && *mangled && (!name || is_mangled(mangled)))
		return demangle(mangled);
	return name ? qualified_name(call, name) : NULL;
}

static struct source call_site_of(Dwarf_Die *call)
{
	Dwarf_Die unit;
	Dwarf_Files *files;
	struct source site = { .line = number_of(call, DW_AT_call_line, 0) };

	if (dwarf_diecu(call, &unit, NULL, NULL) && !dwarf_getsrcfiles(&unit, &files, NULL))
		site.file = dwarf_filesrc(files, number_of(call, DW_AT_call_file, -1), NULL, NULL);
	return site;
}

static void answer(struct search *search, size_t index, Dwarf_Die *unit)
{
	const struct lookup *lookup = search->lookup;
	struct chain *chain = &search->chains[index];
	Dwarf_Line *row = dwarf_getsrc_die(unit, lookup->addresses[index]);
	struct source sources[MAX_INLINE_DEPTH] = { { .file = dwarf_linesrc(row, NULL, NULL) } };
	int line = 0;

	dwarf_lineno(row, &line);
	sources[0].line = MAX(line, 0);
	for (size_t i = 0; i < chain->count; i++) {
		Dwarf_Die *call = &chain->calls[chain->count - 1 - i];

		if (i)
			sources[i] = call_site_of(call + 1);
		sources[i].function = function_of(call);
	}
	lookup->answer(lookup->context, index, sources, MAX(chain->count, 1));
	for (size_t i = 0; i < chain->count; i++)
		free((char *)sources[i].function);
	chain->answered = true;
}

static bool search_units(const struct lookup *lookup, Dwarf *dwarf)
{
	SCOPED struct chain *chains = NEW_ARRAY(struct chain, lookup->count);
	struct search search = { lookup, chains };
	Dwarf_CU *at = NULL;
	Dwarf_Die unit, split;
	uint8_t type;
	int status;

	while (!(status = dwarf_get_units(dwarf, at, &at, NULL, &type, &unit, NULL))) {
		if (!unit.addr || !visit_addresses_in(&search, &unit, NULL))
			continue;
		/* With -gsplit-dwarf the functions are in another file, if that can be found. */
		if (type != DW_UT_skeleton ||
		    dwarf_cu_info(at, NULL, NULL, NULL, &split, NULL, NULL, NULL) || !split.addr)
			split = unit;
		find_calls(&search, &split, 0);
		visit_addresses_in(&search, &unit, answer);
	}
	for (size_t i = 0; i < lookup->count; i++)
		free(chains[i].calls);
	return status > 0;
}

static bool has_dwarf(Elf *elf)
{
	return elf &&
	       (elf_file_section(elf, ".debug_info") || elf_file_section(elf, ".zdebug_info"));
}

static bool search_files(const struct lookup *lookup, Elf *holder, Elf *shared)
{
	Dwarf *dwarf = dwarf_begin_elf(holder, DWARF_C_READ, NULL);
	Dwarf *shared_dwarf = shared ? dwarf_begin_elf(shared, DWARF_C_READ, NULL) : NULL;

	if (dwarf && shared_dwarf)
		dwarf_setalt(dwarf, shared_dwarf);

	bool read = dwarf && search_units(lookup, dwarf);

	dwarf_end(dwarf);
	dwarf_end(shared_dwarf);
	return read;
}

bool lookup_lines(const struct lookup *lookup)
{
	SCOPED_ELF Elf *module = elf_file_open(lookup->module_fd);
	SCOPED_ELF Elf *debug = elf_file_open(lookup->debug_fd);
	SCOPED_ELF Elf *shared = elf_file_open(lookup->shared_fd);
	Elf *holder = has_dwarf(debug) ? debug : module;

	if (!has_dwarf(holder))
		return true;

	struct debug_sections sections = { 0 }, shared_sections = { 0 };
	bool read = debug_sections_inflate(holder, &sections) &&
		    debug_sections_inflate(shared, &shared_sections) &&
		    search_files(lookup, holder, shared);

	debug_sections_deinit(&sections);
	debug_sections_deinit(&shared_sections);
	return read;
}
