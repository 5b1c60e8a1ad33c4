/* The sections of DWARF that lines are read from, made ready for libdw. */
#pragma once

#include "user/binary/elf_file.h"

#define DEBUG_SECTION_COUNT 9

/* What was inflated here, and must outlive the use of the file. */
struct debug_sections {
	void *bytes[DEBUG_SECTION_COUNT];
};

/* Inflates those that are compressed. False if one is corrupt, or there is no memory for it: libdw
 * would go on without that section. ELF may be NULL. */
bool debug_sections_inflate(Elf *elf, struct debug_sections *sections);
void debug_sections_deinit(struct debug_sections *sections);
