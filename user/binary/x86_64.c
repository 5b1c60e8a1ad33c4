#include "user/binary/x86_64.h"

#include <Zydis/Zydis.h>
#include <string.h>

struct instruction {
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(const uint8_t *code, size_t length, struct instruction *instruction)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, length, &instruction->info,
						   instruction->operands));
}

/* What arch/x86/kernel/uprobes.c emulates in every kernel from 6.1 on, without prefixes. */
static bool is_emulated(const uint8_t *code, const struct instruction *instruction)
{
	bool push = (code[0] & 0xf8) == 0x50, short_branch = (code[0] & 0xf0) == 0x70;

	if (push || short_branch || strchr("\x90\xe8\xe9\xeb", code[0] ?: 1))
		return true;
	if (instruction->info.length < 2)
		return false;
	return (code[0] == 0x41 && (code[1] & 0xf8) == 0x50) ||
	       (code[0] == 0x0f && (code[1] & 0xf0) == 0x80);
}

static bool is_needed(ZydisRegister part, union entry_shape shape)
{
	static const ZydisRegister arguments[MAX_ENTRY_ARGUMENTS + 1] = {
		ZYDIS_REGISTER_RSP,
		ZYDIS_REGISTER_RDI,
		ZYDIS_REGISTER_RSI,
		ZYDIS_REGISTER_RDX,
	};
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);

	if (whole == ZYDIS_REGISTER_RSP)
		return shape.role != ENTRY_RELEASE;
	return whole == arguments[shape.size] || whole == arguments[shape.count] ||
	       whole == arguments[shape.pointer];
}

/* A store could be the release itself, after which another thread may have the block. */
static bool may_run_unseen(const struct instruction *instruction, union entry_shape shape)
{
	if (instruction->info.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE ||
	    instruction->info.meta.category == ZYDIS_CATEGORY_INTERRUPT ||
	    instruction->info.meta.category == ZYDIS_CATEGORY_SYSCALL)
		return false;
	for (int i = 0; i < instruction->info.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
		     is_needed(operand->reg.value, shape)))
			return false;
	}
	return true;
}

/* Whether a branch may land after the entry and no later than SITE. */
static bool may_loop_to(const uint8_t *function, size_t size, size_t site)
{
	struct instruction instruction;

	for (size_t at = 0; at < size;) {
		if (!decode(function + at, size - at, &instruction))
			return true;
		at += instruction.info.length;

		int64_t target = (int64_t)at + instruction.info.raw.imm[0].value.s;

		if (instruction.info.raw.imm[0].is_relative && target > 0 &&
		    target <= (int64_t)site)
			return true;
	}
	return false;
}

size_t x86_64_probe_site(const uint8_t *function, size_t size, union entry_shape *shape)
{
	struct instruction instruction;

	shape->stepped = true;
	for (size_t at = 0; at < size && decode(function + at, size - at, &instruction);
	     at += instruction.info.length) {
		if (is_emulated(function + at, &instruction)) {
			shape->stepped = at && may_loop_to(function, size, at);
			return shape->stepped ? 0 : at;
		}
		if (!may_run_unseen(&instruction, *shape))
			break;
	}
	return 0;
}

bool x86_64_is_signal_return(const uint8_t *code, size_t length)
{
	/* mov $15, %rax; syscall */
	static const uint8_t sigreturn[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };

	return length >= sizeof(sigreturn) && !memcmp(code, sigreturn, sizeof(sigreturn));
}
