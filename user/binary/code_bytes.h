/* A stretch of machine code in our own memory: a segment of a file, or a copy of code that a
 * target generated.
 *
 * The unwinder reads both kinds in the same way, to find out what comes before and after a
 * return address. No function here reads outside the stretch. */
#pragma once

#include "user/arch/instruction.h"
#include "user/binary/elf_file.h"

struct code_bytes {
	const uint8_t *bytes;
	uint64_t address; /* of the first byte */
	size_t size;
	Elf *elf; /* NULL for generated code */
};

/* The segment that holds an ELF address. It is empty if there is none, or ELF is NULL. It lasts as
 * long as ELF. */
struct code_bytes code_bytes_of_segment(Elf *elf, uint64_t address);

static inline bool code_bytes_hold(const struct code_bytes *code, uint64_t address)
{
	return address - code->address < code->size;
}

bool code_bytes_decode(const struct code_bytes *code, uint64_t address,
		       struct instruction *instruction);

/* These three tell whether the instruction that ends at ADDRESS is a call, a call to a computed
 * address, or a system call. Code cannot be read backwards with certainty, so they may say yes
 * where the bytes only look like such an instruction. They never miss one. */
bool code_bytes_find_call(const struct code_bytes *code, uint64_t address,
			  struct instruction *call);
bool code_bytes_follow_computed_call(const struct code_bytes *code, uint64_t address);
bool code_bytes_follow_system_call(const struct code_bytes *code, uint64_t address);

/* Whether a signal handler would return to ADDRESS. */
bool code_bytes_return_from_signal(const struct code_bytes *code, uint64_t address);
