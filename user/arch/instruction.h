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
	FLOW_ON,
	FLOW_BRANCH, /* on, or to the target */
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
	uint64_t operand_address; /* of an operand that is given as an offset from itself; or 0 */
	uint32_t writes;	  /* registers, with those that a callee may change */
	uint32_t reads;		  /* registers, with those that it writes only in part */
	int32_t sp_offset; /* the new sp, from the old or from fp; a call is taken to have returned
			    */
	uint8_t sp_effect;
	bool saves_fp, restores_fp;
	int32_t fp_slot; /* where on the stack it does that, from the new sp */
	uint8_t length;
	uint8_t flow;
	uint8_t copy_to, copy_from; /* if all it does is copy a whole register */
	uint8_t zeroes;		    /* a register, if all it does is clear that */
	uint8_t pushes;		    /* a register, if all it does is push that */
	uint8_t displacement_at;    /* where it has the offset of an operand from itself; or 0 */
	uint8_t condition;	    /* of a branch, as a site has it; else SITE_ALWAYS */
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
	bool emulated;	/* under a probe; the kernel single-steps the others, at several times the
			   cost */
};

/* Empty for NO_REGISTER. */
static inline uint32_t register_set(enum site_register which)
{
	return REGISTER_BIT(which) & ALL_REGISTERS;
}

static inline enum site_register any_register(uint32_t set)
{
	return set ? __builtin_ctz(set) : NO_REGISTER;
}

/* The registers that have a value on one side of an instruction, from its HOLDERS on the other.
 * NEAR and FAR are the ends of its copy. The stack pointer holds nothing that we follow. */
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

/* CODE has SYSTEM_CALL_BYTES. */
bool instruction_is_system_call(const uint8_t *code);

/* Whether CODE is the system call that a signal handler returns to. */
bool instruction_is_signal_return(const uint8_t *code, size_t length);
