/* Reading DWARF's debugging information entries: their attributes, the tree that they form, and
 * the names of the functions among them.
 *
 * These are thin helpers over libdw. They treat an attribute that is missing and one that is
 * corrupt alike. */
#pragma once

#include <elfutils/libdw.h>

/* These three read an attribute of the entry itself, and follow no reference to another entry. For
 * a missing attribute they return NULL, OTHERWISE and 0 respectively. */
const char *entry_own_text(Dwarf_Die *entry, unsigned attribute);
Dwarf_Word entry_number(Dwarf_Die *entry, unsigned attribute, Dwarf_Word otherwise);
Dwarf_Addr entry_address(Dwarf_Die *entry, unsigned attribute);

/* The name of a function or of an inlined call, as its source has it. To be freed; or NULL. */
char *entry_function(Dwarf_Die *entry);

/* Returns the entry's mangled name if it has one, and else its plain name, or NULL. */
const char *entry_symbol(Dwarf_Die *entry);

typedef bool entry_visitor(void *context, Dwarf_Die *entry);

/* Visits all entries under PARENT, each before its children. An entry's children are skipped if
 * VISIT returns false for it. */
void entry_visit_tree(Dwarf_Die *parent, entry_visitor *visit, void *context);
