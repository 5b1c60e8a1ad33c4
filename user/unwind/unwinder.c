#include "user/unwind/unwinder.h"

#include "user/base/clock.h"
#include "user/base/hash.h"
#include "user/unwind/java_sites.h"
#include "user/unwind/nesting.h"
#include "user/unwind/rule_book.h"

#include <string.h>

/* A walk that is finished here reads the JVM as it is now. Compiled code that was on the stack
 * takes several sweeps or collections to be replaced, so it is trusted for this long. */
#define JAVA_WALK_DEADLINE SECOND

#define REMEMBERED_ROOTS 64

struct unwinder {
	struct rule_book *rules;
	struct java_sites *sites;
	/* What is_planted() has said. It reads code, and most stacks end in the same few frames. */
	struct known_root {
		uint64_t key;
		bool is_planted;
	} roots[REMEMBERED_ROOTS];
	/* Room for the stack at hand. It is too large to be cleared for each. */
	__u64 words[MAX_STACK_WORDS];
	uint64_t frames[MAX_FRAMES];
	struct code codes[MAX_FRAMES];
};

/* One stack, on its way from a record to a trace. */
struct unwinding {
	struct unwinder *unwinder;
	struct java *java;
	const struct record_with_stack *record;
	bool by_frame_pointers;
	bool lasting;
	__u64 *words; /* as a walk finds them */
	size_t word_count;
	size_t first_late_word; /* where Java frames that BPF did not read begin; or SIZE_MAX */
	uint64_t last_pc;	/* where the walk stopped */
	uint64_t untested_pc; /* the first that it left by a rule that could not be tested; or 0 */
	struct trace *trace;
	uint64_t *frames;   /* the trace's, until they are packed into it */
	struct code *codes; /* for each of its frames; without a module for Java's */
};

struct unwinder *unwinder_create(struct cache rules, struct budget java_budget)
{
	struct unwinder *unwinder = NEW(struct unwinder);

	unwinder->rules = rule_book_create(rules);
	unwinder->sites = java_sites_create(java_budget);
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	rule_book_destroy(unwinder->rules);
	java_sites_destroy(unwinder->sites);
	free(unwinder);
}

void unwinder_close_files(struct unwinder *unwinder)
{
	code_sources_close(rule_book_sources(unwinder->rules));
}

static struct unknown_frame frame_at(const struct unwinding *unwinding, uint64_t pc)
{
	return (struct unknown_frame){
		.sources = rule_book_sources(unwinding->unwinder->rules),
		.map = unwinding->java->code,
		.at.pc = pc,
	};
}

static union rule rule_at(const struct unwinding *unwinding, uint64_t pc)
{
	struct unknown_frame frame = frame_at(unwinding, pc);

	frame.interrupted =
		unwinding->record->head.type == RECORD_TIME && pc + 1 == unwinding->words[0];
	return rule_book_find(unwinding->unwinder->rules, unwinding->record->generation, &frame,
			      unwinding->by_frame_pointers)
		.rule;
}

static bool is_signal_frame(const struct unwinding *unwinding, uint64_t frame)
{
	return frame_tag(frame) == FRAME_ADDRESS &&
	       rule_book_kept(unwinding->unwinder->rules, unwinding->record->generation, frame)
			       .kind == RULE_SIGNAL;
}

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

static enum walk_end finish_walk(struct unwinding *unwinding, const struct attachments *attachments)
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
		unwinding->lasting = false;
	if (code_map_find(unwinding->java->code, pc, &code))
		return code.is_gate || add_frame(unwinding, pc, code);
	if (!unwinding->by_frame_pointers)
		unwinding->trace->end = WALK_DEAD_END;
	return false;
}

static bool add_java_frames(struct unwinding *unwinding, const __u64 frame[2])
{
	const struct java_site *site =
		java_sites_find(unwinding->unwinder->sites, unwinding->java->jvm,
				unwinding->record->generation, frame);

	if (site->is_gap && unwinding->trace->end == WALK_ROOT)
		unwinding->trace->end = WALK_PARKED;
	for (size_t i = 0; i < site->count; i++)
		if (!add_frame(unwinding, site->frames[i], (struct code){ 0 }))
			return false;
	if (site->is_last)
		unwinding->trace->end = WALK_DEAD_END;
	return !site->is_last;
}

static void add_frames(struct unwinding *unwinding)
{
	const __u64 *word = unwinding->words, *end = word + unwinding->word_count;

	for (bool goes_on = true; goes_on && word < end;) {
		/* The kernel's walk gives return addresses, and whatever else a bad pointer leads
		 * to. */
		if (unwinding->by_frame_pointers || frame_tag(*word) == FRAME_ADDRESS) {
			goes_on =
				add_native_frame(unwinding, *word++ - unwinding->by_frame_pointers);
		} else {
			goes_on = word + 1 < end && add_java_frames(unwinding, word);
			word += 2;
		}
	}
}

static bool insert_hidden_caller(struct unwinding *unwinding, size_t index)
{
	struct unknown_frame frame = frame_at(unwinding, unwinding->frames[index]);
	uint64_t *next = &unwinding->frames[index + 1];
	struct code code, *next_code = &unwinding->codes[index + 1];
	size_t outer = unwinding->trace->depth - index - 1;
	uint64_t pc = outer && unwinding->trace->depth < MAX_FRAMES
			      ? find_hidden_caller(&frame, *next)
			      : 0;

	if (!pc || !code_map_find(unwinding->java->code, pc, &code))
		return false;
	memmove(next + 1, next, outer * sizeof(*next));
	memmove(next_code + 1, next_code, outer * sizeof(*next_code));
	*next = pc;
	*next_code = code;
	unwinding->trace->depth++;
	return true;
}

/* The index of the first frame whose caller may not be the next one; or the depth. A walk by frame
 * pointers skips the caller of a function that keeps none. */
static size_t first_doubt(struct unwinding *unwinding)
{
	for (size_t i = 0; i < unwinding->trace->depth; i++) {
		const struct module *module = unwinding->codes[i].module;
		struct unknown_frame frame = frame_at(unwinding, unwinding->frames[i]);

		if (frame_tag(frame.at.pc) != FRAME_ADDRESS)
			continue;
		if (frame.at.pc == unwinding->untested_pc ||
		    (unwinding->by_frame_pointers &&
		     rule_at(unwinding, frame.at.pc).word != FRAME_POINTER_RULE.word))
			return i;
		if (rule_book_doubts(unwinding->unwinder->rules, unwinding->record->generation,
				     &frame, !module || module->name.generated) &&
		    !insert_hidden_caller(unwinding, i))
			return i;
	}
	return unwinding->trace->depth;
}

static bool is_planted(const struct unwinding *unwinding, size_t index)
{
	const struct code *code = &unwinding->codes[index];

	if (!index || !code->module)
		return false;

	const uint64_t *frame = &unwinding->frames[index];
	uint64_t key =
		hash_add(hash_add(hash_word(unwinding->record->generation), *frame), frame[-1]);
	struct known_root *known = &unwinding->unwinder->roots[key % REMEMBERED_ROOTS];
	SCOPED_SOURCE struct code_source source = { 0 };

	if (known->key == key)
		return known->is_planted;
	if (is_signal_frame(unwinding, frame[-1]) ||
	    !code_source_find(rule_book_sources(unwinding->unwinder->rules), unwinding->java->code,
			      *frame, 0, &source) ||
	    !source.cfi)
		return false;
	known->key = key;
	known->is_planted = cfi_is_planted(source.cfi, source.address,
					   code[-1].module == code->module ? code[-1].address
									   : CALLEE_ELSEWHERE);
	return known->is_planted;
}

/* Hand-written CFI may be wrong, and then a zero is the likeliest thing for it to find. */
static bool ends_without_caller(const struct unwinding *unwinding)
{
	const struct trace *trace = unwinding->trace;
	struct unknown_frame frame = frame_at(unwinding, unwinding->last_pc);

	return trace->depth && unwinding->frames[trace->depth - 1] == frame.at.pc &&
	       !code_contradicts(&frame, rule_at(unwinding, frame.at.pc));
}

/* The index of the frame at which a walk that ended otherwise had got to a root; or the depth. What
 * goes wrong only above main, or above the first function of a thread or fiber, loses nothing. */
static size_t find_root(const struct unwinding *unwinding)
{
	const size_t most_frames_past_a_fiber = 4;
	size_t depth = unwinding->trace->depth, outermost_main = depth;

	for (size_t i = 0; i < depth; i++) {
		const struct code *code = &unwinding->codes[i];
		const struct landmarks *landmarks =
			code->module ? module_landmarks(code->module) : NULL;

		if ((unwinding->by_frame_pointers &&
		     rule_at(unwinding, unwinding->frames[i]).kind == RULE_ROOT) ||
		    (landmarks && landmarks_hold_root(landmarks, code->address)) ||
		    (i + most_frames_past_a_fiber >= depth && is_planted(unwinding, i)))
			return i;
		if (landmarks && landmarks->is_program &&
		    span_holds(landmarks->main, code->address))
			outermost_main = i;
	}
	if (outermost_main < depth && unwinding->trace->end != WALK_TOO_DEEP)
		return outermost_main;
	return depth;
}

/* A trace is whole if it gets to a root, by no step that is in doubt. */
static void settle_end(struct unwinding *unwinding)
{
	struct trace *trace = unwinding->trace;
	size_t doubt = first_doubt(unwinding);

	if (trace->end != WALK_ROOT && trace->end != WALK_PARKED) {
		size_t root = find_root(unwinding);

		if (root < trace->depth) {
			trace->depth = root + 1;
			trace->end = WALK_ROOT;
		} else if (trace->end == WALK_NO_CALLER) {
			trace->end = doubt == trace->depth && ends_without_caller(unwinding)
					     ? WALK_ROOT
					     : WALK_DEAD_END;
		} else if (unwinding->by_frame_pointers && doubt >= MAX_KERNEL_FRAMES) {
			trace->end = WALK_TOO_DEEP;
		}
	}
	if (trace->end != WALK_ROOT || !trace->depth)
		return;
	if (doubt + 1 < trace->depth)
		trace->end = WALK_FRAME_POINTERS;
	/* The byte before a planted address is in some other function. */
	else if (is_planted(unwinding, trace->depth - 1))
		unwinding->codes[trace->depth - 1].address++;
}

static enum requester requester_of(const struct code *codes, size_t depth)
{
	for (size_t i = 0, run = 0; i < MIN(depth, MAX_ALLOCATOR_DEPTH) && codes[i].module; i++) {
		const struct landmarks *landmarks = module_landmarks(codes[i].module);

		run = i && codes[i].module == codes[i - 1].module ? run + 1 : 1;
		if (landmarks->is_dynamic_linker && !i)
			return REQUESTER_LINKER;
		if (allocator_holds(&landmarks->allocator, codes[i].address, run))
			return REQUESTER_ALLOCATOR;
		/* Past a frame in another file, it may be a constructor that asks. */
		for (int mapper = 0; run > i && mapper < MAPPER_COUNT; mapper++)
			if (span_holds(landmarks->mappers[mapper], codes[i].address))
				return mapper == MAPPER_THREADS ? REQUESTER_THREADS
								: REQUESTER_LINKER;
	}
	return REQUESTER_PROGRAM;
}

/* Leaves the stack that called the allocator, which is then the one that its blocks have. */
static enum requester leave_allocator(struct unwinding *unwinding)
{
	struct trace *trace = unwinding->trace;
	struct code *codes = unwinding->codes;
	size_t inside = 0;

	for (size_t i = 0; i < MIN((size_t)trace->depth, MAX_ALLOCATOR_DEPTH) && codes[i].module;
	     i++)
		if (allocator_holds(&module_landmarks(codes[i].module)->allocator, codes[i].address,
				    SIZE_MAX))
			inside = i + 1;
	trace->depth -= inside;
	memmove(unwinding->frames, unwinding->frames + inside,
		trace->depth * sizeof(*unwinding->frames));
	memmove(codes, codes + inside, trace->depth * sizeof(*codes));
	return inside ? REQUESTER_ALLOCATOR : REQUESTER_PROGRAM;
}

/* Whether a block is for the program, or for an allocator that will report it in its turn. */
static enum requester requester_of_block(const struct unwinding *unwinding)
{
	const struct trace *trace = unwinding->trace;
	size_t depth = 0;

	while (depth < MIN((size_t)trace->depth, MAX_ALLOCATOR_DEPTH) &&
	       unwinding->codes[depth].module &&
	       rule_at(unwinding, unwinding->frames[depth]).kind != RULE_SIGNAL)
		depth++;

	enum nesting nesting = nesting_of(unwinding->codes, depth);
	bool may_hide_entry = unwinding->by_frame_pointers ||
			      (trace->end != WALK_ROOT && trace->depth < MAX_ALLOCATOR_DEPTH);

	if (nesting == NESTING_NONE && may_hide_entry && unwinding->record->seems_nested)
		return REQUESTER_ALLOCATOR;
	return nesting == NESTING_IN_ALLOCATOR ? REQUESTER_ALLOCATOR : REQUESTER_PROGRAM;
}

/* The JVM's own threads are those that it started, and that run no Java. */
static enum thread_owner owner_of(struct unwinding *unwinding)
{
	const size_t thread_start_frames =
		3; /* the C library's, and then the first of the thread's */
	const struct module *library = java_library(unwinding->java);
	const struct trace *trace = unwinding->trace;
	bool started_by_jvm = false;

	if (!library || unwinding->java->problem)
		return OWNER_UNSAID;
	for (size_t i = 0; i < trace->depth; i++) {
		if (frame_tag(unwinding->frames[i]) == FRAME_JAVA)
			return OWNER_APPLICATION;
		started_by_jvm |= i + thread_start_frames >= trace->depth &&
				  unwinding->codes[i].module == library;
	}
	if (trace->end != WALK_ROOT)
		return OWNER_UNSAID;
	return started_by_jvm ? OWNER_JVM : OWNER_APPLICATION;
}

static void make_frames_last(struct unwinding *unwinding)
{
	const struct code *codes = unwinding->codes;
	struct trace *trace = unwinding->trace;

	trace->id = hash_add_text(trace->end, trace->thread);
	for (uint16_t i = 0; i < trace->depth; i++) {
		const struct module *module = codes[i].module;
		uint64_t identity = codes[i].address + (module ? module->identity : 0);

		if (frame_tag(unwinding->frames[i]) == FRAME_JAVA)
			identity = java_frame_of(unwinding->frames[i])->identity;
		else if (module && !(codes[i].address >> FRAME_OFFSET_BITS))
			unwinding->frames[i] = frame_in_module(module->index, codes[i].address);
		trace->id = hash_add(trace->id, identity);
	}
	trace_pack(trace, unwinding->frames);
}

bool unwinder_trace(struct unwinder *unwinder, struct java *java,
		    const struct record_with_stack *record, const __u64 *frames, size_t depth,
		    const struct attachments *attachments, struct trace *trace)
{
	struct unwinding unwinding = {
		.unwinder = unwinder,
		.java = java,
		.record = record,
		.by_frame_pointers = record->end == WALK_FRAME_POINTERS,
		.lasting = record->end != WALK_NO_RULE && record->hash,
		.words = unwinder->words,
		.word_count = depth,
		.first_late_word = SIZE_MAX,
		.last_pc = record->registers.pc,
		.trace = trace,
		.frames = unwinder->frames,
		.codes = unwinder->codes,
	};

	for (size_t i = 0; i < depth; i++)
		unwinding.words[i] = frames[i];

	*trace = (struct trace){ .end = record->end };
	trace_set_thread(trace, (const char *)record->thread_name);
	if (record->end == WALK_NO_RULE)
		trace->end = finish_walk(&unwinding, attachments);
	java_sites_make_room(unwinder->sites);
	add_frames(&unwinding);
	settle_end(&unwinding);
	if (record->head.type == RECORD_ALLOCATE)
		trace->requester = requester_of_block(&unwinding);
	if (record->head.type == RECORD_MAPPING)
		trace->requester = requester_of(unwinding.codes, trace->depth);
	if (record->head.type == RECORD_TIME)
		trace->requester = leave_allocator(&unwinding);
	trace->owner = owner_of(&unwinding);
	make_frames_last(&unwinding);
	return unwinding.lasting;
}
