/* The constants of x86-64 code and of its ELF files. Include user/arch/instruction.h.
 *
 *     Every architecture defines these names, except for the opcodes and the lengths of jumps at
 * the end, which only this folder uses. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

/* Sets of registers: all the general ones, and those that a call leaves as they were. */
#define ALL_REGISTERS (REGISTER_BIT(REGISTER_R15 + 1) - REGISTER_BIT(REGISTER_AX))
#define CALLEE_SAVED                                                                          \
	(REGISTER_BIT(REGISTER_BX) | REGISTER_BIT(REGISTER_BP) | REGISTER_BIT(REGISTER_R12) | \
	 REGISTER_BIT(REGISTER_R13) | REGISTER_BIT(REGISTER_R14) | REGISTER_BIT(REGISTER_R15))

/* Where gcc keeps the CFA while it aligns the stack more strictly than usual, as in
 * lea 8(%rsp), %r10; or after a push, lea 16(%rsp), %r13. */
#define REALIGNING_REGISTERS (REGISTER_BIT(REGISTER_R10) | REGISTER_BIT(REGISTER_R13))

/* The caller of a variadic function puts the number of floating-point arguments here. */
#define VARIADIC_COUNT_REGISTER REGISTER_AX

#define STACK_ALIGNMENT 16 /* at a call */

enum {
	LONGEST_INSTRUCTION = 15,
	SHORTEST_CALL = 2,
	DIRECT_CALL_BYTES = 5,
	SLOT_CALL_BYTES = 6, /* through the global offset table */
	LONGEST_CALL = 8,
	SYSTEM_CALL_BYTES = 2,
};

/* Two functions that do nothing, for timing probes. The kernel emulates the first instruction of
 * one, and must single-step that of the other. */
#define EMULATED_FUNCTION "push %rbx; pop %rbx; ret"
#define STEPPED_FUNCTION "test %edi, %edi; ret"

/* DWARF's numbers for the frame pointer and the stack pointer. */
enum { DWARF_FP = 6, DWARF_SP = 7 };

#define ELF_MACHINE EM_X86_64

enum {
	RELOCATION_JUMP_SLOT = R_X86_64_JUMP_SLOT,
	RELOCATION_GLOBAL_DATA = R_X86_64_GLOB_DAT,
	RELOCATION_RELATIVE = R_X86_64_RELATIVE,
	RELOCATION_IFUNC = R_X86_64_IRELATIVE,
};

/* If OPS are the DWARF expression that the linker gives all stubs of a procedure linkage table,
 * returns the bytes from the stack pointer to the CFA at ADDRESS; else 0. Each stub has 16 bytes,
 * and the expression says from which of them on a word has been pushed. */
static inline int64_t plt_cfa_offset(const Dwarf_Op *ops, size_t count, uint64_t address)
{
	if (count != 9 || ops[0].atom != DW_OP_breg0 + DWARF_SP || ops[2].atom != DW_OP_lit15 ||
	    ops[4].atom < DW_OP_lit0 || ops[4].atom > DW_OP_lit15 || ops[5].atom != DW_OP_ge)
		return 0;
	return (int32_t)ops[0].number + (address % 16 >= ops[4].atom - 0U - DW_OP_lit0) * 8L;
}

/* A quick test, with no decoding, of whether the LENGTH bytes at CODE, which belong at ADDRESS, may
 * refer to an address in a range that IS_WANTED accepts. It never misses one.
 *
 * Every four bytes are tried as a displacement. That counts from the end of its instruction, which
 * may have up to four bytes more. Short jumps have one byte for it, and reach only nearby. */
static inline bool code_may_refer_to(const uint8_t *code, size_t length, uint64_t address,
				     bool (*is_wanted)(void *context, uint64_t start, uint64_t end),
				     void *context)
{
	int32_t displacement;

	for (size_t end = sizeof(displacement); end <= length; end++) {
		memcpy(&displacement, code + end - sizeof(displacement), sizeof(displacement));

		uint64_t target = address + end + displacement;

		if (is_wanted(context, target, target + sizeof(displacement) + 1))
			return true;
	}
	return is_wanted(context, address + INT8_MIN, address + length - INT8_MIN);
}

enum opcode {
	SYSTEM_CALL = 0x05, /* after TWO_BYTE_OPCODE */
	TWO_BYTE_OPCODE = 0x0f,
	SHORT_BRANCH = 0x70, /* plus the condition */
	NEAR_BRANCH = 0x80,  /* likewise, after TWO_BYTE_OPCODE */
	NEAR_JUMP = 0xe9,
	SHORT_JUMP = 0xeb,
};

#define NEAR_JUMP_BYTES 5
#define SHORT_JUMP_BYTES 2
