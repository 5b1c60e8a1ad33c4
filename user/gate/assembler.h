/* Writing x86-64 code for an address in another process. Jumps lead only to what is written. */
#pragma once

#include "user/arch/instruction.h"
#include "user/base/memory.h"

#include <Zydis/Zydis.h>

/* Starts as its base alone. `bytes` is to be freed. */
struct assembler {
	uint64_t base;
	uint8_t *bytes;
	size_t size;
	bool failed; /* something was out of reach */
};

static inline uint64_t assembler_here(const struct assembler *out)
{
	return out->base + out->size;
}

/* Each returns the address of what it wrote. DATA may be NULL, for zeros. */
uint64_t emit_data(struct assembler *out, const void *data, size_t size);
uint64_t emit_instruction(struct assembler *out, ZydisEncoderRequest request);

/* Fills with breakpoints, and returns the aligned address. */
uint64_t emit_alignment(struct assembler *out, size_t alignment);

/* Writes code that does what an instruction did at its own address plus BIAS. Not for a call. */
void emit_moved(struct assembler *out, const struct instruction *instruction, const uint8_t *bytes,
		uint64_t bias);

/* Operands are in Intel's order. Jumps and RIP take the address that is meant. */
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
