/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A cache from one 64-bit word to another, which user space writes and BPF reads, without locks.
 *
 * It is an mmapable array, so a lookup is a few instructions and no helper call. An entry holds
 * its key XORed with its value: one that is read while being written matches nothing. A miss is
 * never an error, only slower. The rules and the stack-trace map are such caches. */
#pragma once

#include <linux/types.h>

#define CACHE_WAYS 4
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

struct cache_entry {
	__u64 check; /* key ^ value */
	__u64 value; /* never 0 */
};

/* One cache line, newest entry first. */
struct cache_bucket {
	struct cache_entry ways[CACHE_WAYS];
};

/* Returns HASH with one more WORD mixed into it. */
static inline __u64 hash_in(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * GOLDEN_RATIO;
	return hash ^ hash >> 29;
}

static inline __u32 cache_bucket_index(__u64 key, __u32 bucket_mask)
{
	return (__u32)((key * GOLDEN_RATIO) >> 40) & bucket_mask;
}

/* Returns the value that is stored under KEY, or 0 if there is none. */
static inline __u64 cache_bucket_find(const volatile struct cache_bucket *bucket, __u64 key)
{
	for (int way = 0; way < CACHE_WAYS; way++) {
		__u64 value = bucket->ways[way].value;

		if ((bucket->ways[way].check ^ value) == key)
			return value;
	}
	return 0;
}
