#include "user/arch/detour.h"

#include "user/arch/x86_64/encoder.h"

#include <string.h>

/* A jump's address comes at most this far after its first byte. */
#define MAX_JUMP_OPCODE_BYTES 6
#define MAX_FORWARDING_BYTES 64

static bool is_short_branch(uint8_t opcode)
{
	return (opcode & 0xf0) == SHORT_BRANCH;
}

/* Unoptimised code begins by putting its arguments there. */
static bool stores_in_frame(const struct instruction *site)
{
	return site->stores && site->reads & REGISTER_BIT(REGISTER_SP) && !site->writes;
}

static bool can_move(const struct instruction *site, uint8_t opcode)
{
	switch (site->flow) {
	case FLOW_ON:
		return (site->only_computes || site->pushes || stores_in_frame(site)) &&
		       (site->sp_effect == SP_KEPT || site->sp_effect == SP_MOVED);
	case FLOW_BRANCH:
		return is_short_branch(opcode) || opcode == TWO_BYTE_OPCODE;
	case FLOW_CALL:
		return site->target || site->source_address;
	default:
		return site->flow == FLOW_JUMP || site->flow == FLOW_JUMP_THROUGH;
	}
}

/* Whether the jump does no harm with this for its opcode. A branch would just miss some calls. */
static bool may_come_back(uint8_t opcode)
{
	return opcode == NEAR_JUMP || opcode == SHORT_JUMP || is_short_branch(opcode);
}

static bool is_ignored_by_jumps(uint8_t prefix)
{
	const uint8_t rex = 0x40, fs = 0x64;

	return (prefix & 0xf0) == rex || prefix == fs;
}

enum jump_fit detour_fit_jump(struct detour *detour, bool is_probed)
{
	const struct instruction *site = &detour->steps[detour->site];
	uint8_t first = detour->code[detour->site][0];
	bool has_prefix = is_ignored_by_jumps(first);

	detour->keeps_call = first == NEAR_CALL;
	if (!can_move(site, first) ||
	    (is_probed && !has_prefix && !detour->keeps_call && !may_come_back(first)))
		return JUMP_DOES_NOT_FIT;
	detour->keeps_prefix = has_prefix && (is_probed || site->length > NEAR_JUMP_BYTES);
	if (site->length >= detour->keeps_prefix + NEAR_JUMP_BYTES)
		return JUMP_TO_GATE;
	detour->keeps_prefix = has_prefix && (is_probed || site->length > SHORT_JUMP_BYTES);
	return site->length >= detour->keeps_prefix + SHORT_JUMP_BYTES ? JUMP_TO_TRAMPOLINE
								       : JUMP_DOES_NOT_FIT;
}

int detour_distance_to(const struct detour *detour, uint64_t trampoline)
{
	uint64_t from =
		detour->steps[detour->site].address + detour->keeps_prefix + SHORT_JUMP_BYTES;
	int64_t distance = (int64_t)(trampoline - from);

	return distance == (int8_t)distance ? abs((int)distance) : -1;
}

static size_t write_jump(uint8_t *code, uint8_t opcode, uint64_t address, uint64_t target)
{
	size_t length = opcode == SHORT_JUMP ? SHORT_JUMP_BYTES : NEAR_JUMP_BYTES;
	int64_t distance = (int64_t)(target - (address + length));

	code[0] = opcode;
	memcpy(code + 1, &distance, length - 1);
	return distance == (int32_t)distance ? length : 0;
}

size_t detour_write_jump(const struct detour *detour, uint8_t *code, uint64_t address,
			 uint64_t target)
{
	uint8_t opcode = detour->trampoline   ? SHORT_JUMP
			 : detour->keeps_call ? NEAR_CALL
					      : NEAR_JUMP;
	size_t kept = detour->keeps_prefix;

	code[0] = detour->code[detour->site][0];

	size_t length = write_jump(code + kept, opcode, address + kept, target);

	return length ? kept + length : 0;
}

size_t trampoline_write(uint8_t *code, uint64_t address, uint64_t target)
{
	return write_jump(code, NEAR_JUMP, address, target);
}

uint64_t jump_target(const uint8_t *code, size_t length, uint64_t address)
{
	int32_t distance;

	if (length < sizeof(distance))
		return 0;
	memcpy(&distance, code + length - sizeof(distance), sizeof(distance));
	return address + length + distance;
}

/* The jump is relative, or one of the absolute ones, which all have the low half of the address in
 * one piece. */
bool hook_jumps_to(const uint8_t *code, size_t size, uint64_t address, uint64_t target)
{
	for (size_t at = 1; at <= MAX_JUMP_OPCODE_BYTES && at + sizeof(uint32_t) <= size; at++)
		if (!memcmp(code + at, &target, sizeof(uint32_t)) ||
		    jump_target(code, at + sizeof(uint32_t), address) == target)
			return true;
	return false;
}

uint64_t forwarding_offset(const uint8_t *code, size_t size)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction info;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (size_t at = 0; at < MIN(size, MAX_FORWARDING_BYTES); at += info.length) {
		if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code + at, size - at, &info,
							 operands)))
			break;
		for (int i = 0; i < info.operand_count_visible; i++)
			if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
			    operands[i].mem.base != ZYDIS_REGISTER_RIP &&
			    operands[i].mem.disp.value > 0)
				return operands[i].mem.disp.value;
	}
	return 0;
}
