/* Reading an ELF file in place. The file is a target's, so it may be corrupt, or shrink under us.
 */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#define SCOPED_ELF __attribute__((cleanup(elf_end_scoped)))

static inline void elf_end_scoped(Elf **elf)
{
	elf_end(*elf);
}

/* NULL unless FD is a 64-bit ELF file for this architecture. From the first call on, pages that
 * are cut off a mapped file read as zeros instead of ending the process. */
Elf *elf_file_open(int fd);

/* NULL if there is none, or it has no bytes in the file. */
Elf_Scn *elf_file_section(Elf *elf, const char *name);
Elf_Scn *elf_file_next_section(Elf *elf, Elf_Scn *after, const char *name);

/* In hexadecimal, to be freed; or NULL. */
char *elf_file_build_id(Elf *elf);
char *hexadecimal(const void *bytes, size_t length);

/* The file's bytes from the ELF address to the end of its segment; or NULL. */
const uint8_t *elf_file_code(Elf *elf, uint64_t address, size_t *length);

/* Where in the file the code at an ELF address is; 0 if there is none. */
uint64_t elf_file_offset(Elf *elf, uint64_t address);

struct symbol {
	const char *name;
	uint64_t address, size;
	unsigned char type, binding;
};

/* Visits each symbol that the file defines, in both of its tables. */
void elf_file_symbols(Elf *elf, void (*visit)(void *context, const struct symbol *symbol),
		      void *context);

/* The symbol that other files get for NAME; all zeros but the name if there is none. Of several
 * versions, a plain function is preferred to an IFUNC. */
struct symbol elf_file_export(Elf *elf, const char *name);

/* The smallest function that holds an ELF address. This is much quicker than a visit of all. */
bool elf_file_function_at(Elf *elf, uint64_t address, struct symbol *function);
