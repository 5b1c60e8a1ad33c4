/* User space's side of the cache of unwinding rules, which BPF reads when it walks a stack.
 *
 * A rule says how to get from the native frame at one address to its caller (bpf/abi/rules.h). It
 * is learnt when a walk first needs it, from the file's call frame information or else by a guess
 * (guesses.h). Rules are keyed by the process's generation, a number that changes whenever an
 * address may come to hold other code, so no rule outlives its code.
 *
 * BPF follows a guess that could not be confirmed like any other rule. This remembers which those
 * are, so that the stacks through them can be marked as cut. */
#pragma once

#include "user/base/cache.h"
#include "user/base/hash_table.h"
#include "user/unwind/guesses.h"

/* Set the first member, and leave the rest zero. */
struct rule_cache {
	struct cache rules;
	struct code_sources sources;
	/* The keys of the unconfirmed rules. The older ones have left the cache, but walks that
	 * used them may still be in the ring. */
	struct hash_table unconfirmed, older_unconfirmed;
};

void rule_cache_deinit(struct rule_cache *cache);

/* Returns the rule for PC if it is in BPF's cache, and else RULE_NONE. */
union rule rule_cache_get(const struct rule_cache *cache, uint64_t generation, uint64_t pc);

/* Returns the rule for FRAME, working it out and caching it if need be. The rule is RULE_NONE if it
 * cannot be told yet whether there is code at the frame's pc. A guess that could not be tested is
 * cached only if KEEPS_UNTESTED. */
struct guess rule_cache_find(struct rule_cache *cache, uint64_t generation,
			     const struct unknown_frame *frame, bool keeps_untested);

/* Whether the rule by which a walk went from FRAME to its caller was an unconfirmed guess, which
 * may have misled the walk. */
bool rule_cache_is_unconfirmed(struct rule_cache *cache, uint64_t generation,
			       const struct unknown_frame *frame, bool is_generated);
