#include "user/binary/epilogue.h"

#include "user/base/memory.h"
#include "user/binary/flow_graph.h"

#define MAX_INSTRUCTIONS 1024
#define STACK_ALIGNMENT 16

/* A place on a path, with the stack pointer there in terms of the registers at the start. */
struct position {
	uint64_t address;
	int64_t sp, saved_fp, future_fp; /* from sp or fp */
	int64_t first_call;		 /* sp at the path's first call */
	bool sp_is_lost;		 /* as after alloca, until it is set from fp */
	bool from_fp, fp_is_saved, fp_is_changed, will_save_fp, has_called;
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

/* What the path has yet to save is not on the stack, but still in the register. */
static void follow_fp(struct position *position, const struct instruction *at)
{
	int64_t slot = position->sp + at->fp_slot;

	if (at->saves_fp && !position->fp_is_changed) {
		position->will_save_fp = true;
		position->future_fp = slot;
	}
	if (at->restores_fp) {
		position->fp_is_saved = !position->will_save_fp || position->future_fp != slot;
		position->saved_fp = slot;
	}
	position->fp_is_changed |= at->writes & REGISTER_BIT(REGISTER_BP);
}

static bool apply(struct position *position, const struct instruction *at)
{
	if (at->sp_effect == SP_FROM_FP && position->fp_is_changed)
		return false;
	position->sp_is_lost |= at->sp_effect == SP_UNKNOWN;
	if (at->sp_effect == SP_FROM_FP) {
		position->from_fp = true;
		position->sp_is_lost = false;
		position->sp = position->first_call = 0;
	}
	if (at->flow == FLOW_CALL && !position->has_called) {
		position->has_called = true;
		position->first_call = position->sp;
	}
	position->sp += at->sp_offset;
	follow_fp(position, at);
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
	return !position->sp_is_lost && cfa > 0 && rule->cfa_offset == cfa &&
	       rule->fp_offset == fp_offset &&
	       (!position->has_called || (cfa - position->first_call) % STACK_ALIGNMENT == 0);
}

enum predecessor { AFTER_OTHER, AFTER_CALL, AFTER_SYSTEM_CALL };

/* Code cannot be read backwards with certainty. But bytes that only look like a call seldom lead to
 * code. */
static enum predecessor predecessor_of(Elf *elf, uint64_t address)
{
	const struct code_reader code = { .elf = elf };
	const size_t shortest_call = 2, longest_call = 8;
	size_t left;
	const uint8_t *bytes = elf_file_code(elf, address - SYSTEM_CALL_BYTES, &left);
	struct instruction at;

	if (bytes && left >= SYSTEM_CALL_BYTES && x86_64_is_system_call(bytes))
		return AFTER_SYSTEM_CALL;
	for (size_t length = shortest_call; length <= longest_call; length++)
		if (code_decode(&code, address - length, &at) && at.length == length &&
		    at.flow == FLOW_CALL && (!at.target || elf_file_code(elf, at.target, &left)))
			return AFTER_CALL;
	return AFTER_OTHER;
}

static enum epilogue read_on(Elf *elf, uint64_t start, enum predecessor before, union rule *rule)
{
	SCOPED struct search *search = NEW(struct search);

	search->code.elf = elf;
	search->gave_up = before != AFTER_CALL; /* only a caller can be known never to return */
	go_to(search, (struct position){ .has_called = before == AFTER_CALL }, start);
	for (size_t i = 0; i < search->count; i++) {
		struct position position = search->all[i];
		struct instruction at;

		if (!code_decode(&search->code, position.address, &at) || !apply(&position, &at)) {
			search->gave_up |= position.sp > 0;
			continue;
		}
		if (at.flow == FLOW_RETURN || at.flow == FLOW_JUMP_THROUGH) {
			if (make_rule(&position, rule))
				return EPILOGUE_FOUND;
			search->gave_up |= position.sp > 0 || position.sp_is_lost;
		}
		search->gave_up |= at.flow == FLOW_UNKNOWN && position.sp >= 0;
		if (at.flow == FLOW_ON || at.flow == FLOW_BRANCH || at.flow == FLOW_CALL)
			go_to(search, position, at.address + at.length);
		if (at.flow == FLOW_BRANCH || at.flow == FLOW_JUMP)
			go_to(search, position, at.target);
	}
	return search->gave_up ? EPILOGUE_UNKNOWN : EPILOGUE_NONE;
}

enum epilogue epilogue_find(Elf *elf, uint64_t return_address, union rule *rule)
{
	enum predecessor before = predecessor_of(elf, return_address);

	return before == AFTER_OTHER ? EPILOGUE_UNKNOWN
				     : read_on(elf, return_address, before, rule);
}

enum epilogue epilogue_find_anywhere(Elf *elf, uint64_t address, union rule *rule)
{
	enum predecessor before = predecessor_of(elf, address + 1);

	return read_on(elf, address + (before != AFTER_OTHER), before, rule);
}

bool prologue_sets_fp(Elf *elf, uint64_t start, uint64_t address)
{
	const struct code_reader code = { .elf = elf };
	struct instruction at;
	bool pushed = false;

	for (int i = 0; i < MAX_INSTRUCTIONS && start < address && code_decode(&code, start, &at);
	     i++, start += at.length) {
		if (at.writes & REGISTER_BIT(REGISTER_BP))
			return pushed && at.copy_from == REGISTER_SP;
		if (at.sp_effect != SP_KEPT && (pushed || at.pushes != REGISTER_BP))
			return false;
		pushed |= at.pushes == REGISTER_BP;
	}
	return false;
}
