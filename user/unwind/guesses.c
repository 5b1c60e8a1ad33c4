#include "user/unwind/guesses.h"

#include "user/binary/epilogue.h"
#include "user/binary/frame_rules.h"
#include "user/binary/prologue.h"

#define GENERATED_CODE_REACH (16 * KIB)
#define NEXT_INSTRUCTIONS_BYTES 16

/* How far up the stack a frame's return address is looked for, and how many are tried. */
#define USUAL_FRAME_BYTES 1024
#define LARGEST_FRAME_BYTES (1 * MIB)
#define MAX_TRIED_CALLS 8

#define MAX_SKIPPED_FRAMES 16

/* What a word on the stack may be. */
struct return_address {
	bool is_possible;
	uint64_t callee; /* if a direct call from the frame's own file would return there */
};

static struct return_address judge_word(const struct unknown_frame *frame,
					const struct code_source *own, uint64_t word)
{
	SCOPED_SOURCE struct code_source source =
		source_at(frame, word - 1, NEXT_INSTRUCTIONS_BYTES);
	struct instruction call;

	if (!source.code.size || code_bytes_return_from_signal(&source.code, source.address + 1))
		return (struct return_address){ source.is_known, 0 };
	if (!code_bytes_find_call(&source.code, source.address + 1, &call))
		return (struct return_address){ false, 0 };
	return (struct return_address){ true,
					own->cfi && source.cfi == own->cfi ? call.target : 0 };
}

static struct return_address judge_slot(const struct unknown_frame *frame,
					const struct code_source *own, uint64_t slot)
{
	__u64 word;

	return walk_read(frame->stack, slot, &word) ? judge_word(frame, own, word)
						    : (struct return_address){ false, 0 };
}

/* Where RULE would find the return address; 0 if it leads nowhere. */
static uint64_t slot_by(const struct unknown_frame *frame, union rule rule)
{
	struct walk_registers caller = frame->at;

	return native_step(frame->stack, &caller, rule) == WALK_GOES_ON
		       ? caller.sp + return_address_offset(rule)
		       : 0;
}

/* A direct call tells where a function starts, which a stripped file does not. If that function
 * gets to the frame's pc with its return address in SLOT, the rule is proved. */
static enum prologue prove(const struct unknown_frame *frame, const struct code_source *own,
			   uint64_t callee, uint64_t slot, union rule *rule)
{
	enum prologue found = prologue_find(&own->code, callee, own->address, rule);

	return found == PROLOGUE_FOUND && slot_by(frame, *rule) != slot ? PROLOGUE_UNREACHED
									: found;
}

static bool search_for_proof(const struct unknown_frame *frame, const struct code_source *own,
			     union rule *rule)
{
	int tried = 0;

	for (uint64_t into = 0; into < USUAL_FRAME_BYTES && tried < MAX_TRIED_CALLS; into += 8) {
		uint64_t slot = frame->at.sp + into, callee = judge_slot(frame, own, slot).callee;

		if (callee && prove(frame, own, callee, slot, rule) == PROLOGUE_FOUND)
			return true;
		tried += callee != 0;
	}
	return false;
}

enum support { UNSUPPORTED, POSSIBLE, PROVED };

/* A proof may put a better rule in the place of RULE. */
static enum support support_for(const struct unknown_frame *frame, const struct code_source *own,
				union rule *rule)
{
	uint64_t slot = slot_by(frame, *rule);
	struct return_address found = judge_slot(frame, own, slot);
	union rule proved;

	if (!found.callee)
		return found.is_possible ? POSSIBLE : UNSUPPORTED;

	enum prologue outcome = prove(frame, own, found.callee, slot, &proved);

	if (outcome != PROLOGUE_FOUND)
		return outcome == PROLOGUE_UNREACHED ? UNSUPPORTED : POSSIBLE;
	*rule = proved;
	return PROVED;
}

/* Whether the word in SLOT may be a return address that is in use, and not one that an earlier call
 * left behind. From one in use, a walk goes on past the frame pointer. */
static bool may_be_live(const struct unknown_frame *frame, const struct code_source *own,
			uint64_t slot)
{
	struct walk_registers at = { .sp = slot + CALL_PUSHES_BYTES, .fp = frame->at.fp };

	if (!walk_read(frame->stack, slot, &at.pc))
		return false;
	at.pc--;
	for (int i = 0; i < MAX_SKIPPED_FRAMES; i++) {
		if (!judge_word(frame, own, at.pc + 1).is_possible)
			return false;

		SCOPED_SOURCE struct code_source source = source_at(frame, at.pc, 0);
		union rule rule = source.cfi ? frame_rule(source.cfi, source.address, false)
					     : (union rule){ .word = 0 };

		if (at.sp > frame->at.fp || !rule.word || rule.kind >= RULE_SIGNAL)
			return true;

		enum walk_end end = native_step(frame->stack, &at, rule);

		if (end != WALK_GOES_ON)
			return end == WALK_UNREADABLE;
	}
	return true;
}

/* If the frame keeps no frame pointer, the register is some caller's, or holds anything. Then the
 * frame's return address lies between the two pointers. If none does, nothing can be skipped. */
static bool keeps_frame_pointer(const struct unknown_frame *frame, const struct code_source *own)
{
	union rule rule = FRAME_POINTER_RULE;

	if (frame->at.fp - frame->at.sp > LARGEST_FRAME_BYTES ||
	    support_for(frame, own, &rule) == UNSUPPORTED)
		return false;
	for (uint64_t slot = frame->at.sp; slot <= frame->at.fp; slot += 8)
		if (may_be_live(frame, own, slot))
			return false;
	return true;
}

static enum epilogue read_epilogue(const struct unknown_frame *frame,
				   const struct code_source *source, union rule *rule)
{
	struct instruction call;

	if (!source->code.size)
		return EPILOGUE_UNKNOWN;
	if (frame->interrupted)
		return epilogue_find(&source->code, source->address, false, rule);

	bool in_call = !code_bytes_follow_system_call(&source->code, source->address + 1);

	return in_call && !code_bytes_find_call(&source->code, source->address + 1, &call)
		       ? EPILOGUE_UNKNOWN
		       : epilogue_find(&source->code, source->address + 1, in_call, rule);
}

/* Stripped, a stub that starts a fiber is a call through a pointer, a trap soon after, and nothing
 * above on the stack that it could have been called from. */
static bool starts_fiber(const struct unknown_frame *frame, const struct code_source *own)
{
	const uint64_t most_instructions = 4, searched_bytes = 256;
	uint64_t next = own->address + 1;
	struct instruction at = { .flow = FLOW_ON };

	if (frame->interrupted || !code_bytes_follow_computed_call(&own->code, next))
		return false;
	for (uint64_t i = 0; i < most_instructions && at.flow != FLOW_HALT &&
			     code_bytes_decode(&own->code, next, &at);
	     i++)
		next = at.flow == FLOW_JUMP ? at.target : next + at.length;
	for (uint64_t into = 0; at.flow == FLOW_HALT && into < searched_bytes; into += 8)
		if (judge_slot(frame, own, frame->at.sp + into).is_possible)
			return false;
	return at.flow == FLOW_HALT;
}

static struct guess confirmed(union rule rule)
{
	return (struct guess){ rule, GUESS_CONFIRMED };
}

/* The best that there is, though nothing has confirmed it. */
static struct guess last_resort(const struct unknown_frame *frame, const struct code_source *own,
				bool was_read, union rule read)
{
	bool takes_read =
		was_read && !judge_slot(frame, own, slot_by(frame, FRAME_POINTER_RULE)).is_possible;
	struct guess guess = { takes_read ? read : FRAME_POINTER_RULE, GUESS_UNCONFIRMED };
	struct walk_registers caller = frame->at;
	uint64_t frame_bytes = takes_read && read.kind == RULE_FROM_SP ? (uint64_t)read.cfa_offset
								       : caller.fp - caller.sp;

	if (!walk_read(frame->stack, caller.sp, &(__u64){ 0 }) ||
	    (frame_bytes <= USUAL_FRAME_BYTES &&
	     native_step(frame->stack, &caller, guess.rule) == WALK_UNREADABLE))
		guess.confidence = GUESS_UNTESTED;
	return guess;
}

/* Whether RULE finds what the first function of a fiber has for a return address. */
static bool leads_to_no_caller(const struct unknown_frame *frame, union rule rule)
{
	struct walk_registers caller = frame->at;
	enum walk_end end = native_step(frame->stack, &caller, rule);

	if (end != WALK_GOES_ON)
		return end == WALK_NO_CALLER;

	SCOPED_SOURCE struct code_source source = source_at(frame, caller.pc, 0);

	return source.cfi && frame_is_planted(source.cfi, source.address, CALLEE_UNKNOWN);
}

static struct guess guess_in_file(const struct unknown_frame *frame, const struct code_source *own)
{
	union rule built = frame_rule_from_prologue(own->cfi, own->address), read = { .word = 0 },
		   proved;

	if (built.word == FRAME_POINTER_RULE.word ||
	    (built.word && judge_slot(frame, own, slot_by(frame, built)).is_possible))
		return confirmed(built);

	enum epilogue epilogue = read_epilogue(frame, own, &read);
	enum support support =
		epilogue == EPILOGUE_FOUND ? support_for(frame, own, &read) : UNSUPPORTED;

	if (support != PROVED && search_for_proof(frame, own, &proved))
		return confirmed(proved);
	if (support != UNSUPPORTED)
		return confirmed(read);
	if (epilogue == EPILOGUE_NONE && starts_fiber(frame, own))
		return confirmed((union rule){ .kind = RULE_ROOT });
	if (epilogue != EPILOGUE_ELSEWHERE && epilogue != EPILOGUE_SWITCHES &&
	    keeps_frame_pointer(frame, own))
		return confirmed(FRAME_POINTER_RULE);
	if (built.word && leads_to_no_caller(frame, built))
		return confirmed(built);
	return last_resort(frame, own, epilogue == EPILOGUE_FOUND, read);
}

/* The frame pointer comes first, as that rule stays right when a JIT puts other code there. */
static struct guess guess_without_file(const struct unknown_frame *frame,
				       const struct code_source *own)
{
	if (keeps_frame_pointer(frame, own))
		return confirmed(FRAME_POINTER_RULE);

	SCOPED_SOURCE struct code_source source =
		source_at(frame, frame->at.pc, GENERATED_CODE_REACH);
	union rule read = { .word = 0 };
	bool was_read = read_epilogue(frame, &source, &read) == EPILOGUE_FOUND;

	if (was_read && read.word == FRAME_POINTER_RULE.word)
		return confirmed(read);
	if (!was_read || support_for(frame, own, &read) == UNSUPPORTED)
		return last_resort(frame, own, was_read, read);
	if (read.fp_offset == FRAME_POINTER_RULE.fp_offset &&
	    slot_by(frame, read) == frame->at.fp + sizeof(uint64_t))
		return confirmed(FRAME_POINTER_RULE);
	return confirmed(read);
}

/* For a walk by frame pointers, which only asks whether the frame keeps one. */
static struct guess guess_without_stack(const struct unknown_frame *frame)
{
	SCOPED_SOURCE struct code_source source =
		source_at(frame, frame->at.pc, GENERATED_CODE_REACH);
	union rule read;

	if (!source.cfi && !source.is_generated)
		return (struct guess){ { .kind = RULE_UNFOLLOWED }, GUESS_UNTESTED };

	bool was_read = read_epilogue(frame, &source, &read) == EPILOGUE_FOUND;
	union rule built = source.cfi ? frame_rule_from_prologue(source.cfi, source.address)
				      : (union rule){ .word = 0 };

	if (built.word && !(was_read && read.word == FRAME_POINTER_RULE.word))
		return (struct guess){ built, GUESS_UNTESTED };
	return (struct guess){ was_read && (source.cfi ||
					    read.fp_offset != FRAME_POINTER_RULE.fp_offset)
				       ? read
				       : FRAME_POINTER_RULE,
			       GUESS_UNTESTED };
}

struct guess guess_rule(const struct unknown_frame *frame)
{
	SCOPED_SOURCE struct code_source own = source_at(frame, frame->at.pc, 0);

	if (own.cfi && cfi_is_go(own.cfi))
		return (struct guess){ FRAME_POINTER_RULE, GUESS_UNCONFIRMED };
	if (!frame->stack)
		return guess_without_stack(frame);
	return own.cfi ? guess_in_file(frame, &own) : guess_without_file(frame, &own);
}

bool code_contradicts(const struct unknown_frame *frame, union rule rule)
{
	SCOPED_SOURCE struct code_source source =
		source_at(frame, frame->at.pc, GENERATED_CODE_REACH);
	union rule read;
	enum epilogue epilogue = read_epilogue(frame, &source, &read);

	if (epilogue == EPILOGUE_FOUND)
		return read.kind == rule.kind && read.cfa_offset != rule.cfa_offset;
	return epilogue == EPILOGUE_ELSEWHERE || epilogue == EPILOGUE_SWITCHES;
}

uint64_t find_hidden_caller(const struct unknown_frame *frame, uint64_t next_pc)
{
	SCOPED_SOURCE struct code_source own = source_at(frame, frame->at.pc, 0);

	if (!own.cfi || !cfi_is_go(own.cfi) ||
	    read_epilogue(frame, &own, &(union rule){ 0 }) != EPILOGUE_SWITCHES)
		return 0;

	uint64_t caller = judge_word(frame, &own, next_pc + 1).callee;
	uint64_t address = caller ? prologue_find_call(&own.code, caller, own.address) : 0;

	return address ? address + (frame->at.pc - own.address) : 0;
}
