#include "user/unwind/unwinder.h"

#include "user/base/hash.h"
#include "user/runtimes/sites.h"
#include "user/unwind/attribution.h"
#include "user/unwind/trace_end.h"
#include "user/unwind/walk.h"

struct unwinder {
	struct rule_cache rules;
	struct runtime_sites *sites;
	struct cached_facts facts[CACHED_FACTS];
	struct known_root roots[REMEMBERED_ROOTS];
	/* Room for the stack at hand. It is too large to be cleared for each. */
	__u64 words[MAX_STACK_WORDS];
	uint64_t frames[MAX_FRAMES];
	struct code codes[MAX_FRAMES];
};

struct unwinder *unwinder_create(struct cache rules, struct budget names_budget)
{
	struct unwinder *unwinder = NEW(struct unwinder);

	unwinder->rules.rules = rules;
	unwinder->sites = runtime_sites_create(names_budget);
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	rule_cache_deinit(&unwinder->rules);
	runtime_sites_destroy(unwinder->sites);
	free(unwinder);
}

void unwinder_close_files(struct unwinder *unwinder)
{
	code_sources_close(&unwinder->rules.sources);
}

static bool add_frame(struct unwinding *unwinding, uint64_t frame, struct code code)
{
	struct trace *trace = unwinding->trace;

	if (trace->depth == MAX_FRAMES) {
		trace->end = WALK_TOO_DEEP;
		return false;
	}
	unwinding->codes[trace->depth] = code;
	unwinding->frames[trace->depth++] = frame;
	return true;
}

/* False where the trace ends. The frame stays an address until the trace is settled. */
static bool add_native_frame(struct unwinding *unwinding, uint64_t pc)
{
	struct code code;

	/* Looking for the rule also looks for code that no record has told of. */
	if (unwinding->by_frame_pointers && !rule_at(unwinding, pc).word)
		unwinding->is_cacheable = false;
	if (code_map_find(unwinding->runtimes->code, pc, &code))
		return code.is_gate || add_frame(unwinding, pc, code);
	if (!unwinding->by_frame_pointers)
		unwinding->trace->end = WALK_DEAD_END;
	return false;
}

static bool add_runtime_frames(struct unwinding *unwinding, struct runtime_sites *sites,
			       const __u64 frame[2])
{
	const struct runtime_site *site = runtime_sites_find(sites, unwinding->runtimes,
							     unwinding->record->generation, frame);

	if (site->is_gap && unwinding->trace->end == WALK_ROOT) {
		unwinding->trace->end = WALK_PARKED;
		unwinding->trace->runtime = runtime_of_word(frame[0]);
	}
	for (size_t i = 0; i < site->count; i++)
		if (!add_frame(unwinding, site->frames[i], (struct code){ 0 }))
			return false;
	if (site->is_last)
		unwinding->trace->end = WALK_DEAD_END;
	return !site->is_last;
}

static void add_frames(struct unwinding *unwinding, struct runtime_sites *sites)
{
	const __u64 *word = unwinding->words, *end = word + unwinding->word_count;

	for (bool goes_on = true; goes_on && word < end;) {
		/* The kernel's walk gives return addresses, and whatever else a bad pointer leads
		 * to. */
		if (unwinding->by_frame_pointers || frame_tag(*word) == FRAME_ADDRESS) {
			goes_on =
				add_native_frame(unwinding, *word++ - unwinding->by_frame_pointers);
		} else {
			goes_on = word + 1 < end && add_runtime_frames(unwinding, sites, word);
			word += 2;
		}
	}
}

static void pack_frames(struct unwinding *unwinding)
{
	const struct code *codes = unwinding->codes;
	struct trace *trace = unwinding->trace;

	trace->id = hash_add_text(trace->end, trace->thread);
	for (uint16_t i = 0; i < trace->depth; i++) {
		const struct module *module = codes[i].module;
		uint64_t identity = codes[i].address + (module ? module->identity : 0);

		if (frame_tag(unwinding->frames[i]) == FRAME_RUNTIME)
			identity = runtime_frame_of(unwinding->frames[i])->identity;
		else if (module && !(codes[i].address >> FRAME_OFFSET_BITS))
			unwinding->frames[i] = frame_in_module(module->index, codes[i].address);
		trace->id = hash_add(trace->id, identity);
	}
	trace_pack(trace, unwinding->frames);
}

bool unwinder_trace(struct unwinder *unwinder, struct runtimes *runtimes,
		    const struct record_with_stack *record, const __u64 *frames, size_t depth,
		    const struct payloads *payloads, struct trace *trace)
{
	struct unwinding unwinding = {
		.rules = &unwinder->rules,
		.runtimes = runtimes,
		.record = record,
		.by_frame_pointers = record->end == WALK_FRAME_POINTERS,
		.is_cacheable = record->end != WALK_NO_RULE && record->hash,
		.words = unwinder->words,
		.word_count = depth,
		.last_pc = record->registers.pc,
		.trace = trace,
		.frames = unwinder->frames,
		.codes = unwinder->codes,
	};

	for (size_t i = 0; i < depth; i++)
		unwinding.words[i] = frames[i];
	/* BPF passes through an interpreter that is not ready, so no miss would tell of it. */
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
		if (runtime_kinds[id].interpreter)
			runtimes_prepare(runtimes, id);
	*trace = (struct trace){ .end = record->end };
	trace_set_thread(trace, (const char *)record->thread_name);
	if (record->end == WALK_NO_RULE)
		trace->end = unwinding_finish_walk(&unwinding, payloads, unwinder->facts);
	runtime_sites_make_room(unwinder->sites);
	add_frames(&unwinding, unwinder->sites);
	unwinding_settle_end(&unwinding, unwinder->roots);
	unwinding_attribute(&unwinding);
	pack_frames(&unwinding);
	return unwinding.is_cacheable;
}
