#include "user/unwind/unwinder.h"

#include "user/base/hash.h"
#include "user/unwind/attribution.h"
#include "user/unwind/trace_end.h"
#include "user/unwind/walk.h"

struct unwinder *unwinder_create(struct cache rules, struct budget names_budget)
{
	struct unwinder *unwinder = NEW(struct unwinder);

	unwinder->rules.rules = rules;
	runtime_sites_init(&unwinder->sites, names_budget);
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	rule_cache_deinit(&unwinder->rules);
	runtime_sites_deinit(&unwinder->sites);
	free(unwinder);
}

void unwinder_close_files(struct unwinder *unwinder)
{
	code_sources_close(&unwinder->rules.sources);
}

static bool add_frame(struct unwinder *unwinder, uint64_t frame, struct code code)
{
	struct trace *trace = unwinder->trace;

	if (trace->depth == MAX_FRAMES) {
		trace->end = WALK_TOO_DEEP;
		return false;
	}
	unwinder->codes[trace->depth] = code;
	unwinder->frames[trace->depth++] = frame;
	return true;
}

/* False where the trace ends. The frame stays an address until the trace is settled. */
static bool add_native_frame(struct unwinder *unwinder, uint64_t pc)
{
	struct code code;

	/* Looking for the rule also looks for code that no record has told of. */
	if (unwinder->by_frame_pointers && !rule_at(unwinder, pc).word)
		unwinder->is_cacheable = false;
	if (code_map_find(unwinder->runtimes->code, pc, &code))
		return code.is_gate || add_frame(unwinder, pc, code);
	if (!unwinder->by_frame_pointers)
		unwinder->trace->end = WALK_DEAD_END;
	return false;
}

static bool add_runtime_frames(struct unwinder *unwinder, const __u64 frame[2])
{
	const struct runtime_site *site = runtime_sites_find(&unwinder->sites, unwinder->runtimes,
							     unwinder->record->generation, frame);

	if (site->is_gap && unwinder->trace->end == WALK_ROOT) {
		unwinder->trace->end = WALK_PARKED;
		unwinder->trace->runtime = runtime_of_word(frame[0]);
	}
	for (size_t i = 0; i < site->count; i++)
		if (!add_frame(unwinder, site->frames[i], (struct code){ 0 }))
			return false;
	if (site->is_last)
		unwinder->trace->end = WALK_DEAD_END;
	return !site->is_last;
}

static void add_frames(struct unwinder *unwinder)
{
	const __u64 *word = unwinder->words, *end = word + unwinder->word_count;

	for (bool goes_on = true; goes_on && word < end;) {
		/* The kernel's walk gives return addresses, and whatever else a bad pointer leads
		 * to. */
		if (unwinder->by_frame_pointers || frame_tag(*word) == FRAME_ADDRESS) {
			goes_on = add_native_frame(unwinder, *word++ - unwinder->by_frame_pointers);
		} else {
			goes_on = word + 1 < end && add_runtime_frames(unwinder, word);
			word += 2;
		}
	}
}

static void pack_frames(struct unwinder *unwinder)
{
	const struct code *codes = unwinder->codes;
	struct trace *trace = unwinder->trace;

	trace->id = hash_add_text(trace->end, trace->thread);
	for (uint16_t i = 0; i < trace->depth; i++) {
		const struct module *module = codes[i].module;
		uint64_t identity = codes[i].address + (module ? module->identity : 0);

		if (frame_tag(unwinder->frames[i]) == FRAME_RUNTIME)
			identity = runtime_frame_of(unwinder->frames[i])->identity;
		else if (module && !(codes[i].address >> FRAME_OFFSET_BITS))
			unwinder->frames[i] = frame_in_module(module->index, codes[i].address);
		trace->id = hash_add(trace->id, identity);
	}
	trace_pack(trace, unwinder->frames);
}

bool unwinder_trace(struct unwinder *unwinder, struct runtimes *runtimes,
		    const struct record_with_stack *record, const __u64 *frames, size_t depth,
		    const struct payloads *payloads, struct trace *trace)
{
	unwinder->record = record;
	unwinder->runtimes = runtimes;
	unwinder->trace = trace;
	unwinder->by_frame_pointers = record->end == WALK_FRAME_POINTERS;
	unwinder->is_cacheable = record->end != WALK_NO_RULE && record->hash;
	unwinder->at = record->registers;
	unwinder->untested_pc = 0;
	for (unwinder->word_count = 0; unwinder->word_count < depth; unwinder->word_count++)
		unwinder->words[unwinder->word_count] = frames[unwinder->word_count];
	/* BPF passes through an interpreter that is not ready, so no miss would tell of it. */
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
		if (runtime_kinds[id].interpreter)
			runtimes_prepare(runtimes, id);
	*trace = (struct trace){ .end = record->end };
	trace_set_thread(trace, (const char *)record->thread_name);
	if (record->end == WALK_NO_RULE)
		trace->end = unwinder_finish_walk(unwinder, payloads);
	runtime_sites_make_room(&unwinder->sites);
	add_frames(unwinder);
	unwinder_settle_end(unwinder);
	unwinder_attribute(unwinder);
	pack_frames(unwinder);
	return unwinder->is_cacheable;
}
