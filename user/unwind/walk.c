#include "user/unwind/walk.h"

#include "user/base/clock.h"

/* Code that was on the stack takes several sweeps or collections to be replaced, so a runtime's
 * memory is trusted for this long after the record. */
#define RUNTIME_WALK_DEADLINE SECOND

/* An epoch may miss code that is flushed or redefined, so what was read also expires. */
#define FACTS_TIME (2 * MILLISECOND)

static struct cached_facts *walk_facts(struct walk_memory *memory, __u64 address)
{
	const struct record_with_stack *record = memory->record;
	uint64_t key = hash_in(rule_key(record->generation, address), record->epoch);

	return cached_facts_find(memory->facts, CACHED_FACTS, key, record->head.time, FACTS_TIME);
}

#include "bpf/runtimes/steps.h"

static bool is_generated(struct code_map *map, uint64_t pc)
{
	struct code code;

	return !code_map_find(map, pc, &code) ||
	       (!code.is_gate && (!code.module || code.module->name.generated));
}

static bool is_too_late(struct unwinder *unwinder)
{
	return now() - unwinder->record->head.time > RUNTIME_WALK_DEADLINE ||
	       runtimes_epoch(unwinder->runtimes) != unwinder->record->epoch;
}

static enum walk_end step_by_rule(struct unwinder *unwinder, struct walk_memory *memory)
{
	struct unknown_frame frame = frame_at(unwinder, unwinder->at.pc);
	size_t count = unwinder->word_count;

	frame.stack = memory;
	frame.at = unwinder->at;
	frame.interrupted = count ? is_signal_frame(unwinder, unwinder->words[count - 1])
				  : unwinder->record->head.type == RECORD_TIME;

	struct guess guess =
		rule_cache_find(&unwinder->rules, unwinder->record->generation, &frame, false);

	if (!guess.rule.word)
		return WALK_NO_RULE;
	if (guess.confidence == GUESS_UNTESTED && !unwinder->untested_pc)
		unwinder->untested_pc = unwinder->at.pc;
	unwinder->words[unwinder->word_count++] = unwinder->at.pc;
	return native_step(memory, &unwinder->at, guess.rule);
}

static enum walk_end step(struct unwinder *unwinder, struct walk_memory *memory)
{
	struct runtimes *runtimes = unwinder->runtimes;
	__u64 *frame = &unwinder->words[unwinder->word_count];

	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
		const struct runtime_instance *instance = &runtimes->instances[id];

		/* Until a JIT compiler is ready, any generated code may be its own. */
		if (!instance->description && !runtime_kinds[id].interpreter &&
		    is_generated(runtimes->code, unwinder->at.pc) &&
		    runtimes_library(runtimes, id) && !runtimes_prepare(runtimes, id)) {
			unwinder->trace->runtime = id;
			return runtimes->missing[id] ? WALK_UNKNOWN_RUNTIME : WALK_NO_RULE;
		}
		if (!instance->description ||
		    !is_runtime_code(instance->description, unwinder->at.pc))
			continue;
		if (unwinder->first_late_word == SIZE_MAX) {
			unwinder->first_late_word = unwinder->word_count;
			if (is_too_late(unwinder))
				return WALK_NO_RULE;
		}

		enum walk_end end =
			runtime_step(id, memory, instance->memory, instance->description,
				     &unwinder->at, &unwinder->cursor, frame);

		unwinder->word_count += *frame ? 2 : 0;
		if (end != WALK_NO_RULE)
			return end;
	}
	return step_by_rule(unwinder, memory);
}

enum walk_end unwinder_finish_walk(struct unwinder *unwinder, const struct payloads *payloads)
{
	const struct record_with_stack *record = unwinder->record;
	struct walk_memory memory = { payloads, record, unwinder->facts };
	enum walk_end end = WALK_GOES_ON;

	unwinder->cursor = record->cursor;
	unwinder->first_late_word = SIZE_MAX;
	for (int steps = 0; end == WALK_GOES_ON; steps++) {
		bool has_room =
			steps < MAX_STACK_WORDS && unwinder->word_count + 2 <= MAX_STACK_WORDS;

		end = has_room ? step(unwinder, &memory) : WALK_TOO_DEEP;
	}
	if (unwinder->word_count > unwinder->first_late_word && is_too_late(unwinder)) {
		unwinder->word_count = unwinder->first_late_word;
		return WALK_NO_RULE;
	}
	if (end == WALK_UNREADABLE &&
	    !payload_find(payloads->latest, &record->head, RECORD_STACK_MEMORY))
		return WALK_NO_RULE; /* the ring had no room for the copy */
	return end;
}
