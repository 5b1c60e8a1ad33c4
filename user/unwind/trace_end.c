#include "user/unwind/trace_end.h"

#include "user/base/hash.h"
#include "user/binary/frame_rules.h"

#include <string.h>

static bool insert_hidden_caller(struct unwinder *unwinder, size_t index)
{
	struct unknown_frame frame = frame_at(unwinder, unwinder->frames[index]);
	uint64_t *next = &unwinder->frames[index + 1];
	struct code code, *next_code = &unwinder->codes[index + 1];
	size_t outer = unwinder->trace->depth - index - 1;
	uint64_t pc = outer && unwinder->trace->depth < MAX_FRAMES
			      ? find_hidden_caller(&frame, *next)
			      : 0;

	if (!pc || !code_map_find(unwinder->runtimes->code, pc, &code))
		return false;
	memmove(next + 1, next, outer * sizeof(*next));
	memmove(next_code + 1, next_code, outer * sizeof(*next_code));
	*next = pc;
	*next_code = code;
	unwinder->trace->depth++;
	return true;
}

/* The index of the first frame whose caller may not be the next one; or the depth. A walk by frame
 * pointers skips the caller of a function that keeps none. */
static size_t first_unconfirmed(struct unwinder *unwinder)
{
	for (size_t i = 0; i < unwinder->trace->depth; i++) {
		const struct module *module = unwinder->codes[i].module;
		struct unknown_frame frame = frame_at(unwinder, unwinder->frames[i]);

		if (frame_tag(frame.at.pc) != FRAME_ADDRESS)
			continue;
		if (frame.at.pc == unwinder->untested_pc ||
		    (unwinder->by_frame_pointers &&
		     rule_at(unwinder, frame.at.pc).word != FRAME_POINTER_RULE.word))
			return i;
		if (rule_cache_is_unconfirmed(&unwinder->rules, unwinder->record->generation,
					      &frame, !module || module->name.generated) &&
		    !insert_hidden_caller(unwinder, i))
			return i;
	}
	return unwinder->trace->depth;
}

static bool is_planted(struct unwinder *unwinder, size_t index)
{
	const struct code *code = &unwinder->codes[index];

	if (!index || !code->module)
		return false;

	const uint64_t *frame = &unwinder->frames[index];
	uint64_t key =
		hash_add(hash_add(hash_word(unwinder->record->generation), *frame), frame[-1]);
	struct known_root *known = &unwinder->roots[key % REMEMBERED_ROOTS];

	if (known->key == key)
		return known->is_planted;

	SCOPED_SOURCE struct code_source source =
		code_source_find(&unwinder->rules.sources, unwinder->runtimes->code, *frame, 0);

	if (is_signal_frame(unwinder, frame[-1]) || !source.cfi)
		return false;
	known->key = key;
	known->is_planted = frame_is_planted(source.cfi, source.address,
					     code[-1].module == code->module ? code[-1].address
									     : CALLEE_ELSEWHERE);
	return known->is_planted;
}

/* Hand-written CFI may be wrong, and then a zero is the likeliest thing for it to find. */
static bool ends_without_caller(struct unwinder *unwinder)
{
	const struct trace *trace = unwinder->trace;
	struct unknown_frame frame = frame_at(unwinder, unwinder->at.pc);

	return trace->depth && unwinder->frames[trace->depth - 1] == frame.at.pc &&
	       !code_contradicts(&frame, rule_at(unwinder, frame.at.pc));
}

/* The index of the frame at which a walk that ended otherwise had got to a root; or the depth. What
 * goes wrong only above main, or above the first function of a thread or fiber, loses nothing. */
static size_t find_root(struct unwinder *unwinder)
{
	const size_t most_frames_past_a_fiber = 4;
	size_t depth = unwinder->trace->depth, outermost_main = depth;

	for (size_t i = 0; i < depth; i++) {
		const struct code *code = &unwinder->codes[i];
		const struct known_symbols *known =
			code->module ? module_known_symbols(code->module) : NULL;

		if ((unwinder->by_frame_pointers &&
		     rule_at(unwinder, unwinder->frames[i]).kind == RULE_ROOT) ||
		    (known && known_symbols_hold_root(known, code->address)) ||
		    (i + most_frames_past_a_fiber >= depth && is_planted(unwinder, i)))
			return i;
		if (known && known->is_program && span_holds(known->main, code->address))
			outermost_main = i;
	}
	return unwinder->trace->end == WALK_TOO_DEEP ? depth : outermost_main;
}

void unwinder_settle_end(struct unwinder *unwinder)
{
	struct trace *trace = unwinder->trace;
	size_t unconfirmed = first_unconfirmed(unwinder);

	if (trace->end != WALK_ROOT && trace->end != WALK_PARKED) {
		size_t root = find_root(unwinder);

		if (root < trace->depth) {
			trace->depth = root + 1;
			trace->end = WALK_ROOT;
		} else if (trace->end == WALK_NO_CALLER) {
			trace->end = unconfirmed == trace->depth && ends_without_caller(unwinder)
					     ? WALK_ROOT
					     : WALK_DEAD_END;
		} else if (unwinder->by_frame_pointers && unconfirmed >= MAX_KERNEL_FRAMES) {
			trace->end = WALK_TOO_DEEP;
		}
	}
	if (trace->end != WALK_ROOT || !trace->depth)
		return;
	if (unconfirmed + 1 < trace->depth)
		trace->end = WALK_FRAME_POINTERS;
	/* The byte before a planted address is in some other function. */
	else if (is_planted(unwinder, trace->depth - 1))
		unwinder->codes[trace->depth - 1].address++;
}
