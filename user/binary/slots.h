/* Finding which function a slot of a file's global offset table will point to.
 *
 * A file calls the functions that the dynamic linker looks up through such slots. The answer
 * comes from the file's relocations alone, so a function of another file has a name but no
 * address. */
#pragma once

#include "user/binary/elf_file.h"

#include <stdint.h>

/* A function that a jump or a call leads to. All zeros if the file does not say which. */
struct destination {
	uint64_t address; /* 0 if it is in another file */
	const char *name; /* if it is looked up by name; this points into the file */
	bool is_ifunc;	  /* `address` is not the function, but an IFUNC that chooses one */
};

/* The function that the word at SLOT is made to point to. None for a variable of the program's. */
struct destination slot_destination(Elf *elf, uint64_t slot);

/* The words of one section as they are once the file is loaded, for looking up many. A word that no
 * relocation changes has its own value for an address. */
struct slot_table {
	uint64_t start;
	struct destination *all;
	size_t count;
};

/* Reads the slots of a section. The table is empty if the section is missing, or unreasonably
 * large. Free `all` afterwards. */
struct slot_table slot_table_read(Elf *elf, const char *section_name);

/* Returns where the slot at ADDRESS leads, or NULL if the table has no slot there. */
const struct destination *slot_table_at(const struct slot_table *slots, uint64_t address);
