/* Decompressing the sections of DWARF that lines are read from, before libdw opens the file.
 *
 * libdw would silently go on without a section that it cannot decompress, and older versions do not
 * know zstd. So the sections are decompressed here, and a failure is reported. */
#pragma once

#include "user/binary/cursor.h"
#include "user/binary/elf_file.h"

/* The buffers of the decompressed sections, which must outlive the use of the file. */
struct debug_sections {
	void **bytes;
	size_t count;
};

/* Decompresses the sections that are compressed. Returns false if one is corrupt, or there is no
 * memory for it: libdw would go on without that section. ELF may be NULL. */
bool debug_sections_inflate(Elf *elf, struct debug_sections *sections);
void debug_sections_deinit(struct debug_sections *sections);

#define SCOPED_SECTIONS __attribute__((cleanup(debug_sections_deinit)))

/* The bytes of a section that has been inflated; none if there is no such section. */
struct cursor debug_section_contents(Elf_Scn *section);
struct cursor debug_section_bytes(Elf *elf, const char *name);
