/* A machine instruction, decoded into terms that hold for any processor: where control goes
 * next, which registers it reads and writes, and what it does to the stack frame.
 *
 *     All analysis of code in binary/, probes/ and allocators/ works on this form and never on
 * bytes. The decoder is instruction.c in the architecture's folder, which the Makefile chooses.
 * Beside it, machine_code.h has the constants that describe the architecture's code and its ELF
 * files. */
#pragma once

#include "bpf/abi/sites.h"
#include "bpf/arch/abi.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "machine_code.h"

/* A set of enum site_register. */
#define REGISTER_BIT(which) ((uint32_t)1 << (which))

enum flow {
	FLOW_ON,     /* to the next instruction */
	FLOW_BRANCH, /* to the next instruction, or to the target */
	FLOW_JUMP,
	FLOW_JUMP_THROUGH, /* to the address that is stored at the target */
	FLOW_CALL,	   /* the target is 0 if it is computed */
	FLOW_RETURN,
	FLOW_HALT,
	FLOW_UNKNOWN,
};

enum sp_effect { SP_KEPT, SP_MOVED, SP_FROM_FP, SP_UNKNOWN };

struct instruction {
	uint64_t address, target;
	/* The address of an operand that is given relative to the instruction; or 0. */
	uint64_t operand_address;
	/* The set of registers that it writes. For a call, that includes all that the callee may
	 * change. */
	uint32_t writes;
	/* The set of registers that it reads, including any that it writes only in part. */
	uint32_t reads;
	/* The new sp, in bytes from the old sp or from fp, as sp_effect says. A call is taken to
	 * have returned. */
	int32_t sp_offset;
	uint8_t sp_effect; /* an enum sp_effect */
	bool saves_fp, restores_fp;
	int32_t fp_slot; /* where fp is saved or restored, in bytes from the new sp */
	uint8_t length;
	uint8_t flow;		    /* an enum flow */
	uint8_t copy_to, copy_from; /* two registers, if all it does is copy one whole */
	uint8_t zeroes;		    /* a register, if all it does is clear that */
	uint8_t pushes;		    /* a register, if all it does is push that */
	/* The index of the byte at which the offset of a relative operand begins; or 0. */
	uint8_t displacement_at;
	/* A branch's condition, encoded as in bpf/abi/sites.h; else SITE_ALWAYS. */
	uint8_t condition;
	/* What a 64-bit load reads, or what a computed jump or call takes its target from: the word
	 * at source_address if that is not 0, or else at the address in source_register. */
	uint64_t source_address;
	uint8_t source_register;
	uint8_t loads;	       /* the register that such a load sets */
	uint8_t goes_to;       /* a register, if it is a jump or a call to the address in that */
	bool is_computed_jump; /* its flow is FLOW_UNKNOWN */
	bool returns_and_pops; /* it returns and drops the arguments; its flow is FLOW_UNKNOWN too
				*/
	bool is_indexed;       /* it takes its target from an array */
	bool adds;	       /* it adds one register to another */
	bool sets_constant;    /* all it does is put a number in a register, or in part of one */
	bool takes_address;    /* it puts the address of its operand in a register */
	bool stores;
	bool only_computes; /* it changes nothing but general registers and flags */
	bool tests_flags, changes_flags, sets_all_flags;
	bool is_padding;
	bool can_probe; /* every kernel accepts a uprobe on it */
	/* The kernel emulates it under a uprobe. Other instructions are single-stepped, at several
	 * times the cost. */
	bool emulated;
};

/* Returns the set that holds only WHICH, or the empty set for NO_REGISTER. */
static inline uint32_t register_set(enum site_register which)
{
	return REGISTER_BIT(which) & ALL_REGISTERS;
}

static inline enum site_register any_register(uint32_t set)
{
	return set ? __builtin_ctz(set) : NO_REGISTER;
}

/* Follows a value across an instruction, forwards or backwards. HOLDERS are the registers that have
 * the value on one side, and the result is those that have it on the other. If the instruction
 * copies a register, NEAR is the end of the copy on the side of HOLDERS, and FAR is the other end.
 * The stack pointer is never in the result. */
static inline uint32_t registers_across(const struct instruction *instruction, uint32_t holders,
					enum site_register near, enum site_register far)
{
	uint32_t copy = holders & register_set(near) ? register_set(far) : 0;

	return ((holders & ~instruction->writes) | copy) & ~REGISTER_BIT(REGISTER_SP);
}

/* Decodes the first of the LENGTH bytes at CODE, which belong at ADDRESS. False if they are no
 * instruction. */
bool instruction_decode(const uint8_t *code, size_t length, uint64_t address,
			struct instruction *instruction);

/* Whether it is the marker that begins a function which may be called through a pointer, where
 * the processor checks such calls. It is the one instruction that does nothing and is not
 * padding. */
static inline bool instruction_is_landing_pad(const struct instruction *instruction)
{
	return instruction->only_computes && !instruction->is_padding && !instruction->writes &&
	       !instruction->changes_flags;
}

/* Whether the SYSTEM_CALL_BYTES bytes at CODE are a system call instruction. */
bool instruction_is_system_call(const uint8_t *code);

/* Whether CODE is the system call that a signal handler returns to. */
bool instruction_is_signal_return(const uint8_t *code, size_t length);
