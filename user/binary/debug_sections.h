/* The sections of DWARF that lines are read from, made ready for libdw. */
#pragma once

#include "user/binary/cursor.h"
#include "user/binary/elf_file.h"

/* What was inflated here, and must outlive the use of the file. */
struct debug_sections {
	void **bytes;
	size_t count;
};

/* Inflates those that are compressed. False if one is corrupt, or there is no memory for it: libdw
 * would go on without that section. ELF may be NULL. */
bool debug_sections_inflate(Elf *elf, struct debug_sections *sections);
void debug_sections_deinit(struct debug_sections *sections);

/* The bytes of a section that has been inflated; none if there is no such section. */
struct cursor debug_section_contents(Elf_Scn *section);
struct cursor debug_section_bytes(Elf *elf, const char *name);
