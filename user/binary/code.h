/* Reading the machine code of one ELF file, and finding where its jumps and calls lead.
 *
 * A call to another file goes through a stub of the linker's and a slot of the global offset
 * table. The functions here look past both. All addresses are the ELF file's own, before it is
 * loaded anywhere. */
#pragma once

#include "user/arch/instruction.h"
#include "user/binary/cfi.h"
#include "user/binary/slots.h"

struct code_reader {
	Elf *elf;
	struct cfi *cfi;
};

bool code_decode(const struct code_reader *code, uint64_t address, struct instruction *instruction);

/* Decodes the first instruction of the function at START that is not a landing pad for indirect
 * branches. */
bool code_decode_first(const struct code_reader *code, uint64_t start, struct instruction *first);

/* Where a jump or a call gets to, past the linker's stubs. */
struct destination code_destination(const struct code_reader *code, const struct instruction *jump);

/* Where the call that would return to RETURN_ADDRESS leads. False for a call through a register or
 * a variable. */
bool code_find_named_call(const struct code_reader *code, uint64_t return_address,
			  struct destination *destination);

/* Returns the address of the function that does the work of the one at START. That is START itself,
 * unless the function there only jumps to another function of this file. */
uint64_t code_skip_jumps(const struct code_reader *code, uint64_t start);

/* Whether FUNCTION, which may be NULL, names one of the C or C++ library's that never return. Their
 * code is in another file, so it cannot be read. Only names that a standard reserves count, since a
 * program's own function of any other name may well return. */
bool is_known_never_to_return(const char *function);
