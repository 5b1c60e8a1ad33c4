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
	/* The addresses that were released last. A C++ delete that calls free is seen twice, and
	 * the second release must not be taken for that of an older block. */
	uint64_t recent_releases[RECENT_RELEASES];
	/* Addresses that are free and that once held an older block, even if a new block has used
	 * them in between. */
	uint64_t freed[RECENT_RELEASES];
	/* The older block that was last passed to realloc. No call tells its size, so the size is
	 * worked out from the events that follow. */
	struct older_realloc {
		uint64_t address;  /* the block's address; or 0 if there is no such block */
		uint64_t max_size; /* the bytes from `address` to the end of its mapping */
		/* The size of all mappings older than the trace, before the call. */
		uint64_t older_bytes;
		uint64_t counted; /* the block's size, as far as it has been worked out */
		/* How many allocations were seen since the call ended, of which one is the new
		 * block. */
		unsigned allocations;
		bool has_ended, has_own_mapping;
	} realloc;
	/* The part of the image's reallocated bytes whose blocks had no mapping to themselves. */
	uint64_t reallocated_within;
	/* What kind of block realloc has just released, if any. The next allocation is taken to be
	 * the result of that realloc. */
	enum { RESIZED_NONE, RESIZED_OLDER, RESIZED_KNOWN } resized;
	uint64_t resized_bytes; /* for RESIZED_KNOWN, the size and the stack of that block */
	uint32_t resized_stack;
};

/* Notes the release of ADDRESS. Returns false if the same release has just been seen. */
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
