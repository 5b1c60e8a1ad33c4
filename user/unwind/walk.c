#include "user/unwind/walk.h"

#include "user/base/clock.h"

/* Code that was on the stack takes several sweeps or collections to be replaced, so a runtime's
 * memory is trusted for this long after the record. */
#define RUNTIME_WALK_DEADLINE SECOND

/* An epoch need not count code that is flushed or functions that are redefined, so time must tell.
 */
#define FACTS_TIME (2 * MILLISECOND)

static struct cached_facts *walk_facts(struct walk_memory *memory, __u64 address)
{
	const struct record_with_stack *record = memory->record;
	uint64_t key = hash_in(rule_key(record->generation, address), record->epoch);

	return cached_facts_find(memory->facts, CACHED_FACTS, key, record->head.time, FACTS_TIME);
}

#include "bpf/runtimes/steps.h"

struct walk {
	struct unwinding *unwinding;
	struct walk_memory memory;
	struct walk_registers at;
	__u64 cursor;
	size_t first_late_word; /* where a runtime's frames that BPF did not read begin; or SIZE_MAX
				 */
};

static bool is_generated(struct code_map *map, uint64_t pc)
{
	struct code code;

	return !code_map_find(map, pc, &code) ||
	       (!code.is_gate && (!code.module || code.module->name.generated));
}

static bool is_too_late(const struct unwinding *unwinding)
{
	return now() - unwinding->record->head.time > RUNTIME_WALK_DEADLINE ||
	       runtimes_epoch(unwinding->runtimes) != unwinding->record->epoch;
}

static enum walk_end step_by_rule(struct walk *walk)
{
	struct unwinding *unwinding = walk->unwinding;
	struct unknown_frame frame = frame_at(unwinding, walk->at.pc);
	size_t count = unwinding->word_count;

	frame.stack = &walk->memory;
	frame.at = walk->at;
	frame.interrupted = count ? is_signal_frame(unwinding, unwinding->words[count - 1])
				  : unwinding->record->head.type == RECORD_TIME;

	struct guess guess =
		rule_cache_find(unwinding->rules, unwinding->record->generation, &frame, false);

	if (!guess.rule.word)
		return WALK_NO_RULE;
	if (guess.confidence == GUESS_UNTESTED && !unwinding->untested_pc)
		unwinding->untested_pc = walk->at.pc;
	unwinding->words[unwinding->word_count++] = walk->at.pc;
	return native_step(&walk->memory, &walk->at, guess.rule);
}

static enum walk_end step(struct walk *walk)
{
	struct unwinding *unwinding = walk->unwinding;
	struct runtimes *runtimes = unwinding->runtimes;
	__u64 *frame = &unwinding->words[unwinding->word_count];

	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
		const struct runtime_instance *instance = &runtimes->instances[id];

		/* Until a runtime that generates code is ready, any generated code may be its own.
		 */
		if (!instance->description && !runtime_kinds[id].interpreter &&
		    is_generated(runtimes->code, walk->at.pc) && runtimes_library(runtimes, id) &&
		    !runtimes_prepare(runtimes, id)) {
			unwinding->trace->runtime = id;
			return runtimes->missing[id] ? WALK_UNKNOWN_RUNTIME : WALK_NO_RULE;
		}
		if (!instance->description || !is_runtime_code(instance->description, walk->at.pc))
			continue;
		if (walk->first_late_word == SIZE_MAX) {
			walk->first_late_word = unwinding->word_count;
			if (is_too_late(unwinding))
				return WALK_NO_RULE;
		}

		enum walk_end end =
			runtime_step(id, &walk->memory, instance->memory, instance->description,
				     &walk->at, &walk->cursor, frame);

		unwinding->word_count += *frame ? 2 : 0;
		if (end != WALK_NO_RULE)
			return end;
	}
	return step_by_rule(walk);
}

enum walk_end unwinding_finish_walk(struct unwinding *unwinding, const struct payloads *payloads,
				    struct cached_facts facts[CACHED_FACTS])
{
	const struct record_with_stack *record = unwinding->record;
	struct walk walk = {
		unwinding, { payloads, record, facts }, record->registers, record->cursor, SIZE_MAX
	};
	enum walk_end end = WALK_GOES_ON;

	for (int steps = 0; end == WALK_GOES_ON; steps++) {
		bool has_room =
			steps < MAX_STACK_WORDS && unwinding->word_count + 2 <= MAX_STACK_WORDS;

		end = has_room ? step(&walk) : WALK_TOO_DEEP;
	}
	unwinding->last_pc = walk.at.pc;
	if (unwinding->word_count > walk.first_late_word && is_too_late(unwinding)) {
		unwinding->word_count = walk.first_late_word;
		return WALK_NO_RULE;
	}
	if (end == WALK_UNREADABLE &&
	    !payload_find(payloads->latest, &record->head, RECORD_STACK_MEMORY))
		return WALK_NO_RULE; /* the ring had no room for the copy */
	return end;
}
