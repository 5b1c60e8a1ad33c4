/* Split DWARF, which -gsplit-dwarf makes.
 *
 * The module keeps a skeleton of each unit, with its lines and addresses. The unit's functions are
 * in a .dwo file, or in a .dwp file, which is a package of all the module's .dwo files. libdw
 * reads packages only from 0.191 on, and looks for either file by itself, outside the target's
 * container. So the files are found for it, and it is shown the sections of one unit at a time. */
#pragma once

#include "user/binary/debug_sections.h"
#include "user/binary/lookup.h"

#include <elfutils/libdw.h>

struct split_file {
	int fd;
	Elf *elf; /* NULL if none is open */
	struct debug_sections sections;
};

/* Set the first two members, and leave the rest zero. */
struct split_files {
	const struct lookup *lookup;
	Elf *skeletons;
	struct split_file package; /* the one that had the last unit, and so will have the next */
};

/* Call this on the `package` of a struct split_files, once all units have been read. */
void split_file_close(struct split_file *file);

struct split_unit {
	Dwarf_Die root;
	Dwarf *dwarf;
	Elf *view;		 /* the unit's sections, which stay in their file */
	struct split_file own;	 /* the unit's .dwo file; unused if the unit is in the package */
	struct cursor entries;	 /* .debug_info.dwo */
	struct cursor addresses; /* its part of the module's .debug_addr */
	struct cursor lists;	 /* what the offsets of its range lists count from */
	struct cursor list_offsets;
	uint64_t base_address;
	Dwarf_Half version;
	uint8_t offset_size;
};

bool is_skeleton(Dwarf_Die *unit);

/* Opens the unit that SKELETON stands for. Returns false if no file has the unit. Otherwise UNIT
 * needs split_unit_close(). */
bool split_unit_open(struct split_files *files, Dwarf_Die *skeleton, struct split_unit *unit);
void split_unit_close(struct split_unit *unit);

/* The range list that an attribute of one of the unit's entries refers to. libdw cannot read these,
 * as it does not know the skeleton. */
struct cursor split_unit_range_list(const struct split_unit *unit, const Dwarf_Attribute *ranges);

/* Reads the next RANGE from a LIST that split_unit_range_list() gave. *BASE starts as the unit's
 * base address. Returns false at the end of the list. */
bool split_unit_next_range(const struct split_unit *unit, struct cursor *list, uint64_t *base,
			   struct span *range);
