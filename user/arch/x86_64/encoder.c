#include "user/arch/x86_64/encoder.h"

#include <string.h>

uint64_t emit_alignment(struct assembler *out, size_t alignment)
{
	while (assembler_here(out) % alignment)
		emit_byte(out, BREAKPOINT);
	return assembler_here(out);
}

uint64_t emit_instruction(struct assembler *out, ZydisEncoderRequest request)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	ZyanUSize length = sizeof(bytes);

	request.machine_mode = ZYDIS_MACHINE_MODE_LONG_64;
	while (request.operands[request.operand_count].type)
		request.operand_count++;
	out->failed |= !ZYAN_SUCCESS(ZydisEncoderEncodeInstructionAbsolute(&request, bytes, &length,
									   assembler_here(out)));
	return emit_data(out, bytes, out->failed ? 0 : length);
}

/* For an instruction that has REST more bytes after this distance. */
static void emit_distance(struct assembler *out, uint64_t target, size_t rest)
{
	int64_t distance = (int64_t)(target - (assembler_here(out) + sizeof(int32_t) + rest));

	out->failed |= distance != (int32_t)distance;
	emit_data(out, &(int32_t){ (int32_t)distance }, sizeof(int32_t));
}

static void emit_copy(struct assembler *out, const struct instruction *instruction,
		      const uint8_t *bytes, uint64_t end)
{
	size_t before = instruction->displacement_at, after = before + sizeof(int32_t);
	int32_t displacement;

	emit_data(out, bytes, before ?: instruction->length);
	if (!before)
		return;
	memcpy(&displacement, bytes + before, sizeof(displacement));
	emit_distance(out, end + displacement, instruction->length - after);
	emit_data(out, bytes + after, instruction->length - after);
}

void emit_moved(struct assembler *out, const struct instruction *instruction, const uint8_t *bytes,
		uint64_t bias)
{
	uint64_t end = bias + instruction->address + instruction->length;
	uint64_t target = bias + instruction->target;

	if (instruction->flow == FLOW_BRANCH) {
		uint8_t condition = bytes[bytes[0] == TWO_BYTE_OPCODE] & 0xf;

		emit_data(out, (uint8_t[]){ TWO_BYTE_OPCODE, NEAR_BRANCH | condition }, 2);
		emit_distance(out, target, 0);
	} else if (instruction->flow == FLOW_JUMP) {
		EMIT(out, JMP, number(target));
	} else {
		emit_copy(out, instruction, bytes, end);
	}
}
