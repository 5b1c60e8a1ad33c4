/* The state of an unwinder, which its stages share while they turn one record into a trace.
 *
 * unwinder.c runs the stages in this order: walk.h finishes the walk if BPF could not, the words of
 * the walk become frames, trace_end.h decides where the trace ends, and attribution.h says whom it
 * works for. No stage calls another. A trace is the frames of one stack, in a form that outlives
 * the process. */
#pragma once

#include "user/runtimes/sites.h"
#include "user/unwind/rule_cache.h"

#define CACHED_FACTS 1024
#define REMEMBERED_ROOTS 64

struct unwinder {
	/* These last from one record to the next. */
	struct rule_cache rules;
	struct runtime_sites sites;
	struct cached_facts facts[CACHED_FACTS];
	/* Whether a return address was planted on the stack by code that starts a fiber, and not
	 * pushed by a call. Finding out reads code, and most stacks end in the same few frames. */
	struct known_root {
		uint64_t key;
		bool is_planted;
	} roots[REMEMBERED_ROOTS];

	/* The rest is about the record at hand. */
	const struct record_with_stack *record;
	struct runtimes *runtimes; /* those of the record's process, with the map of its code */
	struct trace *trace;
	bool by_frame_pointers;
	bool is_cacheable;	  /* the same words will always give the same trace */
	struct walk_registers at; /* where the walk has got to */
	__u64 cursor;		  /* where the walk has got to among an interpreter's frames */
	uint64_t untested_pc;	  /* the first pc whose rule could not be tested; or 0 */
	/* The index in `words` of the first runtime's frame that was read here and not by BPF; or
	 * SIZE_MAX. */
	size_t first_late_word;
	size_t word_count;
	__u64 words[MAX_STACK_WORDS]; /* as a walk finds them */
	uint64_t frames[MAX_FRAMES];  /* the trace's, until they are packed into it */
	/* The code that each of `frames` is in. For a runtime's frame it has no module. */
	struct code codes[MAX_FRAMES];
};

static inline struct unknown_frame frame_at(struct unwinder *unwinder, uint64_t pc)
{
	return (struct unknown_frame){
		.sources = &unwinder->rules.sources,
		.map = unwinder->runtimes->code,
		.at.pc = pc,
	};
}

static inline union rule rule_at(struct unwinder *unwinder, uint64_t pc)
{
	struct unknown_frame frame = frame_at(unwinder, pc);

	frame.interrupted =
		unwinder->record->head.type == RECORD_TIME && pc + 1 == unwinder->words[0];
	return rule_cache_find(&unwinder->rules, unwinder->record->generation, &frame,
			       unwinder->by_frame_pointers)
		.rule;
}

static inline bool is_signal_frame(struct unwinder *unwinder, uint64_t frame)
{
	return frame_tag(frame) == FRAME_ADDRESS &&
	       rule_cache_get(&unwinder->rules, unwinder->record->generation, frame).kind ==
		       RULE_SIGNAL;
}
