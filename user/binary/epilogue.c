#include "user/binary/epilogue.h"

#include "user/base/memory.h"
#include "user/binary/flow_graph.h"

#define MAX_INSTRUCTIONS 1024
#define STACK_ALIGNMENT 16

/* A place on a path, with the stack pointer there in terms of the registers at the start. */
struct position {
	uint64_t address;
	int64_t sp, saved_fp; /* from sp or fp */
	bool from_fp, fp_is_saved, fp_is_changed;
};

struct search {
	struct code_reader code;
	struct position all[MAX_INSTRUCTIONS]; /* in the order found, so the nearest return wins */
	size_t count;
	bool gave_up;
};

static void go_to(struct search *search, struct position position, uint64_t address)
{
	for (size_t i = 0; i < search->count; i++)
		if (search->all[i].address == address)
			return;
	position.address = address;
	if (search->count < MAX_INSTRUCTIONS)
		search->all[search->count++] = position;
	else
		search->gave_up = true;
}

static bool apply(struct position *position, const struct instruction *at)
{
	if (at->sp_effect == SP_UNKNOWN || (at->sp_effect == SP_FROM_FP && position->fp_is_changed))
		return false;
	if (at->sp_effect == SP_FROM_FP) {
		position->from_fp = true;
		position->sp = 0;
	}
	position->sp += at->sp_offset;
	position->fp_is_changed |= at->writes & REGISTER_BIT(REGISTER_BP);
	if (at->pops_fp) {
		position->fp_is_saved = true;
		position->saved_fp = position->sp - 8;
	}
	return true;
}

/* A path that runs on from a call that never returns gets to the next function's return, with the
 * stack as it was. No frame that makes calls is that small, or misaligned. */
static bool make_rule(const struct position *position, union rule *rule)
{
	int64_t cfa = position->sp + 8,
		fp_offset = position->fp_is_saved ? position->saved_fp - cfa : 0;

	*rule = (union rule){ { (int32_t)cfa, (int16_t)fp_offset,
				position->from_fp ? RULE_FROM_FP : RULE_FROM_SP } };
	return cfa > 0 && cfa % STACK_ALIGNMENT == 0 && rule->cfa_offset == cfa &&
	       rule->fp_offset == fp_offset;
}

static bool is_return_address(Elf *elf, uint64_t address)
{
	const size_t longest_call = 8;
	size_t length;
	const uint8_t *code = elf_file_code(elf, address - longest_call, &length);

	return code && length >= longest_call &&
	       x86_64_follows_call(code + longest_call, longest_call);
}

enum epilogue epilogue_find(Elf *elf, uint64_t return_address, union rule *rule)
{
	SCOPED struct search *search = NEW(struct search);

	if (!is_return_address(elf, return_address))
		return EPILOGUE_UNKNOWN;
	search->code.elf = elf;
	go_to(search, (struct position){ 0 }, return_address);
	for (size_t i = 0; i < search->count; i++) {
		struct position position = search->all[i];
		struct instruction at;

		if (!code_decode(&search->code, position.address, &at) || !apply(&position, &at)) {
			search->gave_up |= position.sp > 0;
			continue;
		}
		if ((at.flow == FLOW_RETURN || at.flow == FLOW_JUMP_THROUGH) &&
		    make_rule(&position, rule))
			return EPILOGUE_FOUND;
		search->gave_up |= at.flow == FLOW_UNKNOWN && position.sp >= 0;
		if (at.flow == FLOW_ON || at.flow == FLOW_BRANCH || at.flow == FLOW_CALL)
			go_to(search, position, at.address + at.length);
		if (at.flow == FLOW_BRANCH || at.flow == FLOW_JUMP)
			go_to(search, position, at.target);
	}
	return search->gave_up ? EPILOGUE_UNKNOWN : EPILOGUE_NONE;
}
