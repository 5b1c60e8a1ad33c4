#include "user/runtimes/sites.h"

#include <string.h>

/* Of the budget, for the sites; the rest is for the frames' names. */
#define SITES_SHARE 32

union site_buffer {
	struct runtime_site site;
	char room[sizeof(struct runtime_site) + MAX_SITE_FRAMES * sizeof(uint64_t)];
};

void runtime_sites_init(struct runtime_sites *sites, struct budget budget)
{
	*sites = (struct runtime_sites){ .frames.budget = budget, .budget = budget };
	sites->budget.limit /= SITES_SHARE;
	sites->frames.budget.limit -= sites->budget.limit;
	sites->recent.table.budget = &sites->budget;
}

static size_t size_of(const struct runtime_site *site)
{
	return sizeof(*site) + site->count * sizeof(*site->frames);
}

static void forget_sites(struct runtime_sites *sites)
{
	for (uint32_t i = 0; i < sites->recent.table.count; i++)
		budget_free(&sites->budget, sites->recent.values[i],
			    size_of(sites->recent.values[i]));
	hash_table_clear(&sites->recent.table);
}

void runtime_sites_deinit(struct runtime_sites *sites)
{
	forget_sites(sites);
	runtime_frames_deinit(&sites->frames);
}

void runtime_sites_make_room(struct runtime_sites *sites)
{
	if (runtime_frames_sweep(&sites->frames) || sites->budget.used > sites->budget.limit)
		forget_sites(sites);
}

const struct runtime_site *runtime_sites_find(struct runtime_sites *sites,
					      const struct runtimes *runtimes, uint64_t generation,
					      const __u64 frame[2])
{
	uint64_t key = hash_add(hash_add(hash_word(generation), frame[0]), frame[1]);
	enum runtime_id id = runtime_of_word(frame[0]);
	const struct runtime_instance *instance = &runtimes->instances[id];
	struct runtime_site **slot = MAP_ADD(&sites->recent, key);
	union site_buffer buffer = { { 0 } };

	if (*slot)
		return *slot;
	if (instance->description)
		target_memory_refresh(instance->memory);
	if (!instance->description ||
	    !runtime_table[id]->name(instance->description, frame, &sites->frames, &buffer.site)) {
		buffer.site.count = 1;
		buffer.site.frames[0] =
			runtime_frames_intern(&sites->frames, id, (struct source){ 0 });
	}
	*slot = budget_overdraw(&sites->budget, size_of(&buffer.site));
	return memcpy(*slot, &buffer.site, size_of(&buffer.site));
}
