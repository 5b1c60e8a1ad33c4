/* Visiting a module's DWARF one compilation unit at a time, whether it is in the module, in a
 * debug file or split off.
 *
 * Only code that is really in the module is visited. A linker that drops a section leaves its
 * DWARF behind as if the section were at address 0, and from there a large one would overlap
 * code that was kept. */
#pragma once

#include "user/binary/line_program.h"
#include "user/binary/split_dwarf.h"

struct unit {
	struct debug_info *info;
	Dwarf_Die top; /* the entry of the whole unit, in the module's own DWARF */
	struct split_unit split;
	bool looked_for_split;
};

typedef void unit_visitor(void *context, struct unit *unit);

/* Calls VISIT for the compilation units of the lookup's module. Returns false if there is DWARF
 * that could not be read. */
bool units_visit(const struct lookup *lookup, unit_visitor *visit, void *context);

/* The entry under which the unit's functions are. For split DWARF this opens a file. */
Dwarf_Die *unit_root(struct unit *unit);

/* Whether the unit has split DWARF whose file unit_root() could not find. */
bool unit_lacks_split(struct unit *unit);

void unit_visit_lines(struct unit *unit, row_visitor *visit, void *context);

/* The file with this index in the unit's list; or NULL. */
const char *unit_file(struct unit *unit, uint64_t index);

/* An iterator over the address ranges of an entry's code. Set the first two members, and leave the
 * rest zero. */
struct code_ranges {
	struct unit *unit;
	Dwarf_Die *entry;
	bool has_begun, is_split_list;
	ptrdiff_t offset;
	struct cursor list;
	Dwarf_Addr base;
};

bool code_ranges_next(struct code_ranges *ranges, struct span *range);

/* RANGE is the piece of the function ENTRY that holds the address with this INDEX in a lookup. */
typedef void function_visitor(void *context, Dwarf_Die *entry, struct span range, size_t index);

/* Visits each function of the unit, once for each of the lookup's addresses that it holds. */
void unit_visit_functions(struct unit *unit, const struct lookup *lookup, function_visitor *visit,
			  void *context);

bool entry_holds(struct unit *unit, Dwarf_Die *entry, uint64_t address);
