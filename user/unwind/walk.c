/* Finishing a walk that BPF had to give up, on the copy of the stack. */
#include "user/base/clock.h"
#include "user/unwind/unwinding.h"

/* A walk that is finished here reads the JVM as it is now. Compiled code that was on the stack
 * takes several sweeps or collections to be replaced, so it is trusted for this long. */
#define JAVA_WALK_DEADLINE SECOND

static bool is_generated(struct code_map *map, uint64_t pc)
{
	struct code code;

	return !code_map_find(map, pc, &code) ||
	       (!code.is_gate && (!code.module || code.module->name.generated));
}

static bool is_too_late(const struct unwinding *unwinding)
{
	return now() - unwinding->record->head.time > JAVA_WALK_DEADLINE ||
	       jvm_unloadings(unwinding->java->jvm) != unwinding->record->unloadings;
}

static enum walk_end step_in_java(struct unwinding *unwinding, struct walk_memory *memory,
				  struct walk_registers *at)
{
	__u64 *frame = &unwinding->words[unwinding->word_count];

	if (unwinding->first_late_word == SIZE_MAX) {
		unwinding->first_late_word = unwinding->word_count;
		if (is_too_late(unwinding))
			return WALK_NO_RULE;
	}

	enum walk_end end = hotspot_step(memory, &memory->jvm->walk, at, frame);

	unwinding->word_count += *frame ? 2 : 0;
	return end;
}

static enum walk_end step(struct unwinding *unwinding, struct walk_memory *memory,
			  struct walk_registers *at)
{
	struct java *java = unwinding->java;

	if (!java->jvm && is_generated(java->code, at->pc) && java_library(java) &&
	    java_prepare(java) != JVM_READY)
		return java->problem ? WALK_UNKNOWN_JVM : WALK_NO_RULE;
	memory->jvm = java->jvm;
	if (java->jvm && is_java_code(&java->jvm->walk, at->pc))
		return step_in_java(unwinding, memory, at);

	struct unknown_frame frame = frame_at(unwinding, at->pc);
	size_t count = unwinding->word_count;

	frame.stack = memory;
	frame.at = *at;
	frame.interrupted = count ? is_signal_frame(unwinding, unwinding->words[count - 1])
				  : unwinding->record->head.type == RECORD_TIME;

	struct guess guess = rule_book_find(unwinding->unwinder->rules,
					    unwinding->record->generation, &frame, false);

	if (!guess.rule.word)
		return WALK_NO_RULE;
	if (guess.verdict == GUESS_UNTESTED && !unwinding->untested_pc)
		unwinding->untested_pc = at->pc;
	unwinding->words[unwinding->word_count++] = at->pc;
	return native_step(memory, at, guess.rule);
}

enum walk_end unwinding_finish_walk(struct unwinding *unwinding,
				    const struct attachments *attachments)
{
	const struct record_head *head = &unwinding->record->head;
	struct walk_memory memory = { attachments, head, NULL, unwinding->record->unloadings };
	struct walk_registers at = unwinding->record->registers;
	enum walk_end end = WALK_GOES_ON;

	for (int steps = 0; end == WALK_GOES_ON; steps++) {
		bool has_room =
			steps < MAX_STACK_WORDS && unwinding->word_count + 2 <= MAX_STACK_WORDS;

		end = has_room ? step(unwinding, &memory, &at) : WALK_TOO_DEEP;
	}
	unwinding->last_pc = at.pc;
	if (unwinding->word_count > unwinding->first_late_word && is_too_late(unwinding)) {
		unwinding->word_count = unwinding->first_late_word;
		return WALK_NO_RULE;
	}
	if (end == WALK_UNREADABLE &&
	    !attachment_find(attachments->latest, head, RECORD_STACK_MEMORY))
		return WALK_NO_RULE; /* the ring had no room for the copy */
	return end;
}
