/* What can be told of the blocks that are older than the trace, from the calls that release them.
 *
 * Their allocations were never seen, so they have neither sizes nor stacks. But allocators hand out
 * again what has just been freed. So a new block that reuses the address of an older one shows that
 * the older one was at least about as large. Only the latest addresses are remembered, in small
 * arrays that are indexed by hash. */
#pragma once

#include "user/base/hash.h"

#include <stdbool.h>

#define RECENT_RELEASES 256

struct older_blocks {
	/* A delete that calls free is seen twice, and the second time the block is unknown. */
	uint64_t recent_releases[RECENT_RELEASES];
	/* Free addresses that an older block had, whether or not a new one has had them since. */
	uint64_t freed[RECENT_RELEASES];
	/* The latest one to be given to realloc. No call tells its size, so that is worked out
	 * from what follows. */
	struct older_realloc {
		uint64_t address;     /* or 0 */
		uint64_t max_size;    /* from there to the end of its mapping */
		uint64_t older_bytes; /* of the mappings older than the trace, before the call */
		uint64_t counted;     /* its size, as far as that has been worked out */
		unsigned allocations; /* since the call ended, of which one is the new block */
		bool has_ended, has_own_mapping;
	} realloc;
	/* The part of the image's reallocated bytes whose blocks had no mapping to themselves. */
	uint64_t reallocated_within;
	/* The block that realloc has just let go of. The next allocation is taken for its result.
	 */
	enum { RESIZED_NONE, RESIZED_OLDER, RESIZED_KNOWN } resized;
	uint64_t resized_bytes; /* its size and its stack, if it is known */
	uint32_t resized_stack;
};

/* Notes a release, and returns false if it is one that has just been seen. */
static inline bool older_blocks_is_new_release(struct older_blocks *older, uint64_t address)
{
	uint64_t *recent = &older->recent_releases[hash_word(address) % RECENT_RELEASES];
	bool is_new = *recent != address;

	*recent = address;
	return is_new;
}

static inline void older_blocks_note_freed(struct older_blocks *older, uint64_t address)
{
	older->freed[hash_word(address) % RECENT_RELEASES] = address;
}

/* Whether a new block at ADDRESS reuses the address of an older one. */
static inline bool older_blocks_take_address(struct older_blocks *older, uint64_t address)
{
	uint64_t *freed = &older->freed[hash_word(address) % RECENT_RELEASES];

	if (*freed != address)
		return false;
	*freed = 0;
	return true;
}
