/* The rules for native frames, learnt as they are needed and left for BPF.
 *
 * BPF follows a rule that is in doubt like any other. The book remembers which those are, so that
 * the stacks through them can be marked. */
#pragma once

#include "user/base/cache.h"
#include "user/profile/frame_set.h"
#include "user/unwind/guesses.h"

/* Starts as its first member, and zeros. */
struct rule_book {
	struct cache rules;
	struct code_sources sources;
	/* The keys of the rules in doubt. The older ones have left the cache, but walks that used
	 * them may still be in the ring. */
	struct frame_set doubts, older_doubts;
};

void rule_book_deinit(struct rule_book *book);

/* RULE_NONE unless BPF has it. */
union rule rule_book_kept(const struct rule_book *book, uint64_t generation, uint64_t pc);

/* RULE_NONE if it cannot be told yet whether there is code at the frame's pc. A rule that could not
 * be tested is kept only if KEEPS_UNTESTED. */
struct guess rule_book_find(struct rule_book *book, uint64_t generation,
			    const struct unknown_frame *frame, bool keeps_untested);

/* Whether the rule that a walk has left the frame by may have misled it. */
bool rule_book_doubts(struct rule_book *book, uint64_t generation,
		      const struct unknown_frame *frame, bool is_generated);
