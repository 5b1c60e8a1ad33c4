#include "user/base/cache.h"

void cache_put(struct cache *cache, uint64_t key, uint64_t value)
{
	volatile struct cache_entry *ways =
		cache->buckets[cache_bucket_index(key, cache->bucket_mask)].ways;
	int way = 0;

	while (way < CACHE_WAYS - 1 && (ways[way].check ^ ways[way].value) != key)
		way++;
	if ((ways[way].check ^ ways[way].value) == key && ways[way].value == value)
		return;
	for (; way > 0; way--)
		ways[way] = ways[way - 1];
	ways[0] = (struct cache_entry){ .check = key ^ value, .value = value };
}

void cache_clear(struct cache *cache)
{
	for (uint32_t i = 0; i <= cache->bucket_mask; i++)
		for (int way = 0; way < CACHE_WAYS; way++)
			cache->buckets[i].ways[way] = (struct cache_entry){ 0 };
}
