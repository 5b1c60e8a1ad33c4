/* User space's side of the fixed-size caches that BPF programs read (bpf/abi/cache.h).
 *
 * A cache maps a word to a word, in memory that is shared with the kernel. It may forget any entry,
 * and a reader never takes half of one for a whole. One thread writes each cache. */
#pragma once

#include "bpf/abi/cache.h"

#include <stdint.h>

struct cache {
	volatile struct cache_bucket *buckets;
	uint32_t bucket_mask;
};

static inline uint64_t cache_get(const struct cache *cache, uint64_t key)
{
	return cache_bucket_find(&cache->buckets[cache_bucket_index(key, cache->bucket_mask)], key);
}

/* Stores VALUE under KEY. If the key's bucket is full, the oldest entry in that bucket is lost. */
void cache_put(struct cache *cache, uint64_t key, uint64_t value);
void cache_clear(struct cache *cache);
