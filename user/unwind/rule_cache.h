/* User space's side of the cache of unwinding rules, which BPF reads when it walks a stack.
 *
 * A rule says how to get from the native frame at one address to its caller (bpf/abi/rules.h). It
 * is learnt when a walk first needs it, from the file's call frame information or else by a guess
 * (guesses.h). Rules are keyed by the process's generation, so none outlives the code that it is
 * for.
 *
 * BPF follows a guess that could not be confirmed like any other rule. This remembers which those
 * are, so that the stacks through them can be marked as cut. */
#pragma once

#include "user/base/cache.h"
#include "user/base/hash_table.h"
#include "user/unwind/guesses.h"

/* Starts as its first member, and zeros. */
struct rule_cache {
	struct cache rules;
	struct code_sources sources;
	/* The keys of the unconfirmed rules. The older ones have left the cache, but walks that
	 * used them may still be in the ring. */
	struct hash_table unconfirmed, older_unconfirmed;
};

void rule_cache_deinit(struct rule_cache *cache);

/* RULE_NONE unless BPF has it. */
union rule rule_cache_get(const struct rule_cache *cache, uint64_t generation, uint64_t pc);

/* RULE_NONE if it cannot be told yet whether there is code at the frame's pc. A rule that could not
 * be tested is kept only if KEEPS_UNTESTED. */
struct guess rule_cache_find(struct rule_cache *cache, uint64_t generation,
			     const struct unknown_frame *frame, bool keeps_untested);

/* Whether the rule that a walk has left the frame by may have misled it. */
bool rule_cache_is_unconfirmed(struct rule_cache *cache, uint64_t generation,
			       const struct unknown_frame *frame, bool is_generated);
