#include "user/binary/dwarf_entries.h"

#include "user/base/memory.h"
#include "user/binary/demangle.h"

#include <dwarf.h>

#define MAX_NESTING 256

const char *entry_own_text(Dwarf_Die *entry, unsigned attribute)
{
	Dwarf_Attribute found;

	return dwarf_formstring(dwarf_attr(entry, attribute, &found));
}

Dwarf_Word entry_number(Dwarf_Die *entry, unsigned attribute, Dwarf_Word otherwise)
{
	Dwarf_Attribute found;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(entry, attribute, &found), &number) ? otherwise : number;
}

Dwarf_Addr entry_address(Dwarf_Die *entry, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Addr address;

	return dwarf_formaddr(dwarf_attr(entry, attribute, &found), &address) ? 0 : address;
}

/* From the entry, or from the declaration that it refers to. */
static const char *text_of(Dwarf_Die *entry, unsigned attribute)
{
	Dwarf_Attribute found;

	return dwarf_formstring(dwarf_attr_integrate(entry, attribute, &found));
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

static const char *linkage_name_of(Dwarf_Die *entry)
{
	return text_of(entry, DW_AT_linkage_name) ?: text_of(entry, DW_AT_MIPS_linkage_name);
}

const char *entry_symbol(Dwarf_Die *entry)
{
	return linkage_name_of(entry) ?: text_of(entry, DW_AT_name);
}

char *entry_function(Dwarf_Die *entry)
{
	const char *mangled = linkage_name_of(entry);
	const char *name = text_of(entry, DW_AT_name);

	if (mangled && *mangled && (!name || is_mangled(mangled)))
		return demangle(mangled);
	return name ? qualified_name(entry, name) : NULL;
}

static void visit_children(Dwarf_Die *parent, int depth, entry_visitor *visit, void *context)
{
	Dwarf_Die entry;

	if (depth > MAX_NESTING || dwarf_child(parent, &entry))
		return;
	do {
		if (visit(context, &entry))
			visit_children(&entry, depth + 1, visit, context);
	} while (!dwarf_siblingof(&entry, &entry));
}

void entry_visit_tree(Dwarf_Die *parent, entry_visitor *visit, void *context)
{
	visit_children(parent, 0, visit, context);
}
