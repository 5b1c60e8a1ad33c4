/* One stack on its way from a record to a trace.
 *
 * unwinder.c takes it through these stages: walk.h finishes the walk if BPF could not, the words of
 * the walk become frames, trace_end.h decides where the trace ends, and attribution.h says whom it
 * works for. The struct lasts for one record, and borrows all that it points to. */
#pragma once

#include "user/profile/trace.h"
#include "user/runtimes/runtimes.h"
#include "user/unwind/rule_cache.h"

struct unwinding {
	struct rule_cache *rules;
	struct runtimes *runtimes; /* of the image, with its code map */
	const struct record_with_stack *record;
	bool by_frame_pointers;
	bool is_cacheable; /* the same words will always give the same trace */
	__u64 *words;	   /* as a walk finds them */
	size_t word_count;
	uint64_t last_pc;     /* where the walk stopped */
	uint64_t untested_pc; /* the first that it left by a rule that could not be tested; or 0 */
	struct trace *trace;
	uint64_t *frames;   /* the trace's, until they are packed into it */
	struct code *codes; /* for each of those; without a module for a runtime's */
};

static inline struct unknown_frame frame_at(const struct unwinding *unwinding, uint64_t pc)
{
	return (struct unknown_frame){
		.sources = &unwinding->rules->sources,
		.map = unwinding->runtimes->code,
		.at.pc = pc,
	};
}

static inline union rule rule_at(const struct unwinding *unwinding, uint64_t pc)
{
	struct unknown_frame frame = frame_at(unwinding, pc);

	frame.interrupted =
		unwinding->record->head.type == RECORD_TIME && pc + 1 == unwinding->words[0];
	return rule_cache_find(unwinding->rules, unwinding->record->generation, &frame,
			       unwinding->by_frame_pointers)
		.rule;
}

static inline bool is_signal_frame(const struct unwinding *unwinding, uint64_t frame)
{
	return frame_tag(frame) == FRAME_ADDRESS &&
	       rule_cache_get(unwinding->rules, unwinding->record->generation, frame).kind ==
		       RULE_SIGNAL;
}
