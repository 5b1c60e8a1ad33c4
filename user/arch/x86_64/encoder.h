/* Encoding x86-64 instructions into an assembler's buffer, with Zydis.
 *
 * There are no labels: a jump can lead only to an address that is already known. So code is written
 * with its destinations first. */
#pragma once

#include "user/arch/assembler.h"
#include "user/arch/instruction.h"

#include <Zydis/Zydis.h>

#define NEAR_CALL 0xe8

/* Returns the address of the instruction. */
uint64_t emit_instruction(struct assembler *out, ZydisEncoderRequest request);

/* Writes code that does what an instruction did at its own address plus BIAS. Not for a call. */
void emit_moved(struct assembler *out, const struct instruction *instruction, const uint8_t *bytes,
		uint64_t bias);

/* Writes one instruction. Operands are in Intel's order, with the destination first. A jump or an
 * operand relative to RIP is given the absolute address, not the offset. */
#define EMIT(out, name, ...) EMIT_PREFIXED(out, 0, name, __VA_ARGS__)
#define EMIT_PREFIXED(out, prefix, name, ...)                                           \
	emit_instruction(out, (ZydisEncoderRequest){ .mnemonic = ZYDIS_MNEMONIC_##name, \
						     .prefixes = (prefix),              \
						     .operands = { __VA_ARGS__ } })

#define REG(name) register_operand(ZYDIS_REGISTER_##name)
#define AT(name, offset) memory_operand(ZYDIS_REGISTER_##name, ZYDIS_REGISTER_NONE, offset, 8)

static inline ZydisEncoderOperand register_operand(ZydisRegister which)
{
	return (ZydisEncoderOperand){ .type = ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = which };
}

static inline ZydisEncoderOperand memory_operand(ZydisRegister base, ZydisRegister index,
						 uint64_t offset, uint16_t size)
{
	return (ZydisEncoderOperand){
		.type = ZYDIS_OPERAND_TYPE_MEMORY,
		.mem = { base, index, index != ZYDIS_REGISTER_NONE, (int64_t)offset, size },
	};
}

static inline ZydisEncoderOperand number(uint64_t value)
{
	return (ZydisEncoderOperand){ .type = ZYDIS_OPERAND_TYPE_IMMEDIATE, .imm.u = value };
}

static inline ZydisRegister whole_register(enum site_register which)
{
	return ZYDIS_REGISTER_RAX + (which - REGISTER_AX);
}

static inline ZydisRegister low_half(enum site_register which)
{
	return ZYDIS_REGISTER_EAX + (which - REGISTER_AX);
}
