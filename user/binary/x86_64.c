#include "user/binary/x86_64.h"

#include <Zydis/Zydis.h>
#include <string.h>

#define CALLEE_SAVED                                                                          \
	(REGISTER_BIT(REGISTER_BX) | REGISTER_BIT(REGISTER_BP) | REGISTER_BIT(REGISTER_R12) | \
	 REGISTER_BIT(REGISTER_R13) | REGISTER_BIT(REGISTER_R14) | REGISTER_BIT(REGISTER_R15))

/* What arch/x86/kernel/uprobes.c emulates in every kernel from 6.1 on: push of a register, direct
 * branches and the one-byte nop, all without prefixes. */
static bool is_emulated(const uint8_t *code, size_t length)
{
	if ((code[0] & 0xf8) == 0x50 || (code[0] & 0xf0) == 0x70 || code[0] == 0x90 ||
	    code[0] == 0xe8 || code[0] == 0xe9 || code[0] == 0xeb)
		return true;
	return length > 1 && ((code[0] == 0x41 && (code[1] & 0xf8) == 0x50) ||
			      (code[0] == 0x0f && (code[1] & 0xf0) == 0x80));
}

/* The general register that an operand is, or is part of. */
static enum site_register register_of(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return NO_REGISTER;

	ZydisRegister whole =
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return NO_REGISTER;
	return REGISTER_AX + (whole - ZYDIS_REGISTER_RAX);
}

static enum flow flow_of(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *first)
{
	switch (info->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return info->raw.imm[0].is_relative ? FLOW_BRANCH : FLOW_UNKNOWN;
	case ZYDIS_CATEGORY_UNCOND_BR:
		if (info->raw.imm[0].is_relative)
			return FLOW_JUMP;
		return first->type == ZYDIS_OPERAND_TYPE_MEMORY &&
				       first->mem.base == ZYDIS_REGISTER_RIP
			       ? FLOW_JUMP_THROUGH
			       : FLOW_UNKNOWN;
	case ZYDIS_CATEGORY_CALL:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_RET:
		return info->opcode == 0xc3 ? FLOW_RETURN : FLOW_UNKNOWN;
	case ZYDIS_CATEGORY_INTERRUPT:
		return info->mnemonic == ZYDIS_MNEMONIC_INT3 ? FLOW_HALT : FLOW_UNKNOWN;
	default:
		return info->mnemonic == ZYDIS_MNEMONIC_UD2 || info->mnemonic == ZYDIS_MNEMONIC_HLT
			       ? FLOW_HALT
			       : FLOW_ON;
	}
}

static void note_effects(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operands,
			 struct instruction *instruction)
{
	for (int i = 0; i < info->operand_count; i++) {
		if (!(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		instruction->writes |= REGISTER_BIT(register_of(&operands[i])) & ALL_REGISTERS;
		instruction->stores |= operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY;
	}
	if (instruction->flow == FLOW_CALL || info->meta.category == ZYDIS_CATEGORY_SYSCALL) {
		instruction->writes |= ALL_REGISTERS & ~CALLEE_SAVED;
		instruction->stores = true;
	}
	if (info->operand_count_visible != 2 || !register_of(&operands[0]) ||
	    !register_of(&operands[1]))
		return;
	if (info->mnemonic == ZYDIS_MNEMONIC_MOV && info->operand_width == 64) {
		instruction->copy_to = register_of(&operands[0]);
		instruction->copy_from = register_of(&operands[1]);
	} else if (info->mnemonic == ZYDIS_MNEMONIC_XOR && info->operand_width >= 32 &&
		   operands[0].reg.value == operands[1].reg.value) {
		instruction->zeroes = register_of(&operands[0]);
	}
}

bool x86_64_decode(const uint8_t *code, size_t length, uint64_t address,
		   struct instruction *instruction)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, length, &info, operands)))
		return false;
	*instruction = (struct instruction){
		.address = address,
		.length = info.length,
		.flow = flow_of(&info, operands),
		.is_padding = info.mnemonic == ZYDIS_MNEMONIC_NOP,
		.emulated = is_emulated(code, info.length),
	};
	if (info.raw.imm[0].is_relative)
		instruction->target = address + info.length + info.raw.imm[0].value.s;
	else if (instruction->flow == FLOW_JUMP_THROUGH)
		instruction->target = address + info.length + operands[0].mem.disp.value;
	note_effects(&info, operands, instruction);
	return true;
}

enum site_register x86_64_argument(unsigned position)
{
	static const enum site_register arguments[] = {
		NO_REGISTER, REGISTER_DI, REGISTER_SI, REGISTER_DX, REGISTER_CX,
	};

	return arguments[position];
}

bool x86_64_is_signal_return(const uint8_t *code, size_t length)
{
	/* mov $15, %rax; syscall */
	static const uint8_t sigreturn[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };

	return length >= sizeof(sigreturn) && !memcmp(code, sigreturn, sizeof(sigreturn));
}
