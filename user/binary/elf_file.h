/* Reading the sections, symbols and code of an ELF file in place, without copying them.
 *
 * The file is a target's, so it may be corrupt, or shrink while it is mapped. Nothing here
 * allocates in proportion to what the file claims, and every pointer that is returned lies
 * within the mapping. */
#pragma once

#include "user/binary/cursor.h"

#include <gelf.h>

/* The addresses from `start` up to, but not including, `end`. */
struct span {
	uint64_t start, end;
};

static inline bool span_holds(struct span span, uint64_t address)
{
	return address >= span.start && address < span.end;
}

struct spans {
	struct span *all;
	size_t count;
};

static inline bool spans_hold(const struct spans *spans, uint64_t address)
{
	for (size_t i = 0; i < spans->count; i++)
		if (span_holds(spans->all[i], address))
			return true;
	return false;
}

#define SCOPED_ELF __attribute__((cleanup(elf_end_scoped)))

static inline void elf_end_scoped(Elf **elf)
{
	elf_end(*elf);
}

/* NULL unless FD is a 64-bit ELF file for this architecture. From the first call on, pages that
 * are cut off a mapped file read as zeros instead of ending the process. */
Elf *elf_file_open(int fd);

/* Returns the section called NAME. Returns NULL if ELF is NULL, if there is no such section, or if
 * the section has no bytes in the file. */
Elf_Scn *elf_file_section(Elf *elf, const char *name);
Elf_Scn *elf_file_next_section(Elf *elf, Elf_Scn *after, const char *name);

/* A section as it lies in the file, where libelf would copy or inflate one of any size. Empty if
 * SECTION is NULL or reaches past the end of the file. HEADER is zeros if it cannot be read. */
struct cursor elf_file_raw_section(Elf *elf, Elf_Scn *section, GElf_Shdr *header);
struct cursor elf_file_bytes(Elf *elf, const char *section_name);

/* Returns the file's build id in hexadecimal, which the caller frees, or NULL if it has none. */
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

static inline struct span symbol_span(const struct symbol *symbol)
{
	return (struct span){ symbol->address, symbol->address + symbol->size };
}

/* Goes through the symbols that a file defines, in both of its tables. */
struct symbols {
	Elf *elf;		 /* may be NULL */
	const uint64_t *holding; /* if not NULL, only those that hold this address are wanted */
	struct symbol symbol;	 /* the current one */
	Elf_Scn *table;
	const Elf64_Sym *next, *end;
	size_t names;
};

bool symbols_next(struct symbols *at);

#define for_each_symbol(at, file) for (struct symbols(at) = { .elf = (file) }; symbols_next(&(at));)

/* The symbol that other files get for NAME; all zeros but the name if there is none. Of several
 * versions, a plain function is preferred to an IFUNC. */
struct symbol elf_file_export(Elf *elf, const char *name);

/* Finds the smallest function that holds an ELF address. This is much quicker than going through
 * all symbols with for_each_symbol(). */
bool elf_file_function_at(Elf *elf, uint64_t address, struct symbol *function);
