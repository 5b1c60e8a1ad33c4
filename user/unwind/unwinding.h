/* What the parts of the unwinder share. unwinder.c takes each stack through them in turn. */
#pragma once

#include "user/unwind/java_sites.h"
#include "user/unwind/rule_book.h"
#include "user/unwind/unwinder.h"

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

/* Adds the words that BPF could not find, from the copy of the stack. In walk.c. */
enum walk_end unwinding_finish_walk(struct unwinding *unwinding,
				    const struct attachments *attachments);

/* Decides whether the trace is whole, and drops what lies beyond its root. In trace_end.c. */
void unwinding_settle_end(struct unwinding *unwinding);

/* Sets the trace's requester and owner. In attribution.c. */
void unwinding_attribute(struct unwinding *unwinding);

static inline struct unknown_frame frame_at(const struct unwinding *unwinding, uint64_t pc)
{
	return (struct unknown_frame){
		.sources = rule_book_sources(unwinding->unwinder->rules),
		.map = unwinding->java->code,
		.at.pc = pc,
	};
}

static inline union rule rule_at(const struct unwinding *unwinding, uint64_t pc)
{
	struct unknown_frame frame = frame_at(unwinding, pc);

	frame.interrupted =
		unwinding->record->head.type == RECORD_TIME && pc + 1 == unwinding->words[0];
	return rule_book_find(unwinding->unwinder->rules, unwinding->record->generation, &frame,
			      unwinding->by_frame_pointers)
		.rule;
}

static inline bool is_signal_frame(const struct unwinding *unwinding, uint64_t frame)
{
	return frame_tag(frame) == FRAME_ADDRESS &&
	       rule_book_kept(unwinding->unwinder->rules, unwinding->record->generation, frame)
			       .kind == RULE_SIGNAL;
}
