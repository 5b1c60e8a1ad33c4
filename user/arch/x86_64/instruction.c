#include "user/arch/instruction.h"

#include <Zydis/Zydis.h>
#include <string.h>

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

/* The kernel refuses these prefixes, and knows only some of the instruction set. */
static bool can_probe(const ZydisDecodedInstruction *info)
{
	static const uint8_t refused[] = { 0x26, 0x2e, 0x36, 0x3e, 0xf0 };

	for (int i = 0; i < info->raw.prefix_count; i++)
		if (memchr(refused, info->raw.prefixes[i].value, sizeof(refused)))
			return false;
	if (info->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
	    info->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE)
		return false;
	return info->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
	       info->opcode_map <= ZYDIS_OPCODE_MAP_0F &&
	       info->meta.category != ZYDIS_CATEGORY_INTERRUPT &&
	       info->meta.category != ZYDIS_CATEGORY_SYSCALL &&
	       info->mnemonic != ZYDIS_MNEMONIC_HLT && info->mnemonic != ZYDIS_MNEMONIC_UD2;
}

/* The general register that PART is, or is part of. */
static enum site_register enclosing(ZydisRegister part)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return NO_REGISTER;
	return REGISTER_AX + (whole - ZYDIS_REGISTER_RAX);
}

static enum site_register register_of(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? enclosing(operand->reg.value)
							    : NO_REGISTER;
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
		instruction->writes |= register_set(register_of(&operands[i]));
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

static void note_inputs(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operands,
			struct instruction *instruction)
{
	for (const ZydisDecodedOperand *at = operands; at < operands + info->operand_count; at++) {
		if (at->type == ZYDIS_OPERAND_TYPE_MEMORY) {
			instruction->reads |= register_set(enclosing(at->mem.base)) |
					      register_set(enclosing(at->mem.index));
			if (at->mem.base == ZYDIS_REGISTER_RIP) {
				instruction->displacement_at = info->raw.disp.offset;
				instruction->operand_address =
					instruction->address + info->length + at->mem.disp.value;
			}
		} else if (at->actions != ZYDIS_OPERAND_ACTION_WRITE || at->size < 32) {
			instruction->reads |= register_set(register_of(at));
		}
	}
	if (instruction->zeroes || instruction->is_padding)
		instruction->reads = 0;
	if (info->mnemonic == ZYDIS_MNEMONIC_PUSH && info->operand_width == 64)
		instruction->pushes = register_of(&operands[0]);
}

static void note_flags(const ZydisAccessedFlags *flags, struct instruction *instruction)
{
	const uint32_t status = ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_ZF |
				ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF;
	uint32_t changed = flags->modified | flags->set_0 | flags->set_1 | flags->undefined;

	instruction->tests_flags = flags->tested;
	instruction->changes_flags = changed;
	instruction->sets_all_flags = (changed & status) == status;
}

static bool only_computes(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *first)
{
	switch (info->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
	case ZYDIS_MNEMONIC_ENDBR64:
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_TEST:
		return true;
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVZX:
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_LEA:
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_NEG:
	case ZYDIS_MNEMONIC_NOT:
	case ZYDIS_MNEMONIC_SETO:
	case ZYDIS_MNEMONIC_MUL:
	case ZYDIS_MNEMONIC_IMUL:
	case ZYDIS_MNEMONIC_AND:
	case ZYDIS_MNEMONIC_OR:
	case ZYDIS_MNEMONIC_XOR:
	case ZYDIS_MNEMONIC_SHL:
	case ZYDIS_MNEMONIC_SHR:
		return register_of(first);
	default:
		return false;
	}
}

static void note_sp_effect(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operands,
			   struct instruction *instruction)
{
	ZydisMnemonic mnemonic = info->mnemonic;
	bool immediate = operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	enum sp_effect effect = SP_MOVED;
	int64_t offset = 0;

	if (!(instruction->writes & REGISTER_BIT(REGISTER_SP)) || instruction->flow != FLOW_ON ||
	    mnemonic == ZYDIS_MNEMONIC_SYSCALL)
		return;
	if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP) {
		offset = mnemonic == ZYDIS_MNEMONIC_POP ? 8 : -8;
	} else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
		   immediate) {
		offset = operands[1].imm.value.s * (mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1);
	} else if (mnemonic == ZYDIS_MNEMONIC_LEAVE || instruction->copy_from == REGISTER_BP) {
		effect = SP_FROM_FP;
		offset = mnemonic == ZYDIS_MNEMONIC_LEAVE ? 8 : 0;
	} else if (mnemonic == ZYDIS_MNEMONIC_LEA && operands[1].mem.base == ZYDIS_REGISTER_RBP &&
		   operands[1].mem.index == ZYDIS_REGISTER_NONE) {
		effect = SP_FROM_FP;
		offset = operands[1].mem.disp.value;
	} else {
		effect = SP_UNKNOWN;
	}
	instruction->sp_effect = effect;
	instruction->sp_offset = (int32_t)offset;
}

/* A function that saves registers only on the paths that need them moves them, and does not push.
 */
static void note_fp_slot(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operands,
			 struct instruction *instruction)
{
	bool writes_fp = instruction->writes & REGISTER_BIT(REGISTER_BP);
	const ZydisDecodedOperand *slot = &operands[writes_fp];

	if (instruction->sp_effect != SP_KEPT) {
		instruction->saves_fp = instruction->pushes == REGISTER_BP;
		instruction->restores_fp = writes_fp;
		instruction->fp_slot = writes_fp ? -8 : 0;
	} else if (info->mnemonic == ZYDIS_MNEMONIC_MOV && info->operand_width == 64 &&
		   register_of(&operands[!writes_fp]) == REGISTER_BP &&
		   slot->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		   slot->mem.base == ZYDIS_REGISTER_RSP && slot->mem.index == ZYDIS_REGISTER_NONE) {
		instruction->saves_fp = !writes_fp;
		instruction->restores_fp = writes_fp;
		instruction->fp_slot = (int32_t)slot->mem.disp.value;
	}
}

static void note_source(const ZydisDecodedOperand *source, struct instruction *instruction)
{
	if (source->type != ZYDIS_OPERAND_TYPE_MEMORY || source->mem.segment == ZYDIS_REGISTER_FS)
		return;
	if (source->mem.index != ZYDIS_REGISTER_NONE)
		instruction->is_indexed = true;
	else if (source->mem.base == ZYDIS_REGISTER_RIP)
		instruction->source_address =
			instruction->address + instruction->length + source->mem.disp.value;
	else if (!source->mem.disp.value)
		instruction->source_register = enclosing(source->mem.base);
}

/* What it takes to tell where a jump or a call may lead. */
static void note_destination(const ZydisDecodedInstruction *info,
			     const ZydisDecodedOperand *operands, struct instruction *instruction)
{
	bool is_jump = info->mnemonic == ZYDIS_MNEMONIC_JMP;
	bool is_move = info->mnemonic == ZYDIS_MNEMONIC_MOV && register_of(&operands[0]);

	if (instruction->flow == FLOW_BRANCH &&
	    ((info->opcode & 0xf0) == SHORT_BRANCH || (info->opcode & 0xf0) == NEAR_BRANCH))
		instruction->condition = SITE_IF | (info->opcode & 0xf);
	if (is_jump || instruction->flow == FLOW_CALL) {
		instruction->is_computed_jump = is_jump && instruction->flow == FLOW_UNKNOWN;
		instruction->goes_to = register_of(&operands[0]);
		note_source(&operands[0], instruction);
	} else if (is_move && info->operand_width == 64 &&
		   operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY) {
		instruction->loads = register_of(&operands[0]);
		note_source(&operands[1], instruction);
	}
	instruction->sets_constant = is_move && operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	instruction->adds = info->mnemonic == ZYDIS_MNEMONIC_ADD && register_of(&operands[0]) &&
			    register_of(&operands[1]);
}

bool instruction_decode(const uint8_t *code, size_t length, uint64_t address,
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
		.returns_and_pops = code[0] == 0xc2,
		.is_padding = info.mnemonic == ZYDIS_MNEMONIC_NOP,
		.takes_address = info.mnemonic == ZYDIS_MNEMONIC_LEA,
		.only_computes = only_computes(&info, operands),
		.can_probe = can_probe(&info),
		.emulated = is_emulated(code, info.length),
	};
	if (info.raw.imm[0].is_relative)
		instruction->target = address + info.length + info.raw.imm[0].value.s;
	else if (instruction->flow == FLOW_JUMP_THROUGH)
		instruction->target = address + info.length + operands[0].mem.disp.value;
	note_effects(&info, operands, instruction);
	note_inputs(&info, operands, instruction);
	note_flags(info.cpu_flags, instruction);
	note_sp_effect(&info, operands, instruction);
	note_fp_slot(&info, operands, instruction);
	note_destination(&info, operands, instruction);
	return true;
}

bool instruction_is_system_call(const uint8_t *code)
{
	return code[0] == TWO_BYTE_OPCODE && code[1] == SYSTEM_CALL;
}

bool instruction_is_signal_return(const uint8_t *code, size_t length)
{
	/* mov $15, %rax; syscall */
	static const uint8_t sigreturn[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };

	return length >= sizeof(sigreturn) && !memcmp(code, sigreturn, sizeof(sigreturn));
}
