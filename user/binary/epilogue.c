#include "user/binary/epilogue.h"

#include "user/base/hash_table.h"
#include "user/base/memory.h"
#include "user/base/text.h"
#include "user/binary/code.h"

#include <string.h>

#define MAX_INSTRUCTIONS 1024

/* A place on a path, with the stack pointer there in terms of the registers at the start. */
struct position {
	uint64_t address;
	int64_t sp, saved_fp, future_fp; /* from sp or fp */
	int64_t first_call;		 /* sp at the path's first call */
	bool sp_is_lost;		 /* as after alloca, until it is set from fp */
	bool from_fp, fp_is_saved, fp_is_changed, will_save_fp, has_called;
	bool sp_is_replaced; /* by a value that does not come from it */
	bool has_left_fp_frame;
};

struct positions {
	struct position *all;
	size_t count;
};

/* Paths with the fewest calls come first, as each call may be one that never returns. */
struct search {
	const struct code_bytes *code;
	struct hash_table seen;
	struct positions now, after_call;
	enum epilogue outcome; /* unless a rule is found */
	bool is_callee; /* it only asks whether a function returns, and takes it that those it calls
			   do */
};

static void go_to(struct positions *positions, struct position position, uint64_t address)
{
	position.address = address;
	*APPEND(positions->all, positions->count) = position;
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
	position->fp_is_changed |= at->writes & REGISTER_BIT(REGISTER_FP);
}

static bool apply(struct position *position, const struct instruction *at)
{
	if (at->sp_effect == SP_FROM_FP && position->fp_is_changed)
		return false;
	position->sp_is_lost |= at->sp_effect == SP_UNKNOWN;
	position->sp_is_replaced |=
		at->sp_effect == SP_UNKNOWN && !(at->reads & REGISTER_BIT(REGISTER_SP));
	if (at->sp_effect == SP_FROM_FP) {
		position->from_fp = true;
		position->sp_is_lost = position->sp_is_replaced = false;
		position->sp = position->first_call = 0;
	}
	if (at->flow == FLOW_CALL && !position->has_called) {
		position->has_called = true;
		position->first_call = position->sp;
	}
	position->sp += at->sp_offset;
	follow_fp(position, at);
	position->has_left_fp_frame |=
		at->restores_fp && position->from_fp && !position->sp_is_lost &&
		position->fp_is_saved && !position->saved_fp &&
		position->sp == -FRAME_POINTER_RULE.fp_offset - CALL_PUSHES_BYTES;
	return true;
}

/* A path that runs on from a call that never returns gets to the next function's return, with the
 * stack as it was. No frame that makes calls is that small, or misaligned. */
static bool make_rule(const struct position *position, union rule *rule)
{
	int64_t cfa = position->sp + CALL_PUSHES_BYTES,
		fp_offset = position->fp_is_saved ? position->saved_fp - cfa : 0;

	*rule = (union rule){ .cfa_offset = (int32_t)cfa,
			      .fp_offset = (int16_t)fp_offset,
			      .kind = position->from_fp ? RULE_FROM_FP : RULE_FROM_SP };
	return !position->sp_is_lost && cfa > 0 && rule->cfa_offset == cfa &&
	       rule->fp_offset == fp_offset &&
	       (!position->has_called || (cfa - position->first_call) % STACK_ALIGNMENT == 0);
}

static void give_up_if(struct search *search, bool condition)
{
	if (condition && search->outcome == EPILOGUE_NONE)
		search->outcome = EPILOGUE_UNKNOWN;
}

static enum epilogue search_from(struct search search, struct position start, union rule *rule);

static bool may_return(const struct code_bytes *code, const struct instruction *call)
{
	struct destination callee = { .address = call->target };

	if (code->elf)
		callee = code_destination(&(struct code_reader){ .elf = code->elf }, call);
	/* A wrong no only gives up one path, so BSD's two are taken at their word as well. */
	if (is_known_never_to_return(callee.name) ||
	    is_among(callee.name, (const char *[]){ "err", "errx", NULL }))
		return false;
	return !callee.address || callee.is_ifunc ||
	       search_from((struct search){ .code = code, .is_callee = true },
			   (struct position){ .address = callee.address },
			   &(union rule){ 0 }) != EPILOGUE_NONE;
}

/* Returns whether it has found the rule. */
static bool read_instruction(struct search *search, struct position position, union rule *rule)
{
	struct instruction at;

	if (!code_bytes_decode(search->code, position.address, &at) || !apply(&position, &at)) {
		give_up_if(search,
			   position.sp > 0 || !code_bytes_hold(search->code, position.address));
		return false;
	}

	/* JITs have callees that pop their arguments. */
	bool returns =
		at.flow == FLOW_RETURN || at.flow == FLOW_JUMP_THROUGH || at.returns_and_pops;

	/* A tail call through a register differs from a switch in the alignment of the stack. */
	if ((returns || (at.is_computed_jump && position.has_called)) && make_rule(&position, rule))
		return true;
	if (returns && position.sp_is_replaced) {
		search->outcome = position.fp_is_changed ? EPILOGUE_ELSEWHERE : EPILOGUE_SWITCHES;
	} else if ((returns || at.flow == FLOW_UNKNOWN) && position.has_left_fp_frame &&
		   !position.sp_is_replaced) {
		*rule = FRAME_POINTER_RULE;
		return true;
	}
	give_up_if(search, returns && (position.sp > 0 || position.sp_is_lost));
	give_up_if(search, at.flow == FLOW_UNKNOWN && (position.sp >= 0 || search->is_callee));
	if (at.flow == FLOW_CALL && (search->is_callee || may_return(search->code, &at)))
		go_to(&search->after_call, position, at.address + at.length);
	if (at.flow == FLOW_ON || at.flow == FLOW_BRANCH)
		go_to(&search->now, position, at.address + at.length);
	if (at.flow == FLOW_BRANCH || at.flow == FLOW_JUMP)
		go_to(&search->now, position, at.target);
	return false;
}

static bool read_on(struct search *search, union rule *rule)
{
	while (search->now.count) {
		for (size_t i = 0; i < search->now.count; i++) {
			size_t count = search->seen.count;

			if (count == MAX_INSTRUCTIONS) {
				give_up_if(search, true);
				return false;
			}
			if (hash_table_add(&search->seen, search->now.all[i].address) == count &&
			    read_instruction(search, search->now.all[i], rule))
				return true;
		}
		free(search->now.all);
		search->now = search->after_call;
		search->after_call = (struct positions){ 0 };
	}
	return false;
}

static enum epilogue search_from(struct search search, struct position start, union rule *rule)
{
	search.outcome = EPILOGUE_NONE;
	go_to(&search.now, start, start.address);
	if (read_on(&search, rule))
		search.outcome = EPILOGUE_FOUND;
	hash_table_clear(&search.seen);
	free(search.now.all);
	free(search.after_call.all);
	return search.outcome;
}

enum epilogue epilogue_find(const struct code_bytes *code, uint64_t next, bool in_call,
			    union rule *rule)
{
	struct instruction call;

	if (in_call && code_bytes_find_call(code, next, &call) && !may_return(code, &call))
		return EPILOGUE_NONE;
	return search_from((struct search){ .code = code },
			   (struct position){ .address = next, .has_called = in_call }, rule);
}
