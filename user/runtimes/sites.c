#include "user/runtimes/sites.h"

#include "user/base/hash.h"

#include <string.h>

/* Of the budget, for the sites; the rest is for the frames' names. */
#define SITES_SHARE 32
#define USUAL_SITE_BYTES 128

struct runtime_sites {
	struct runtime_frames *frames;
	struct budget budget;
	size_t count;
	struct runtime_site *recent[]; /* by key */
};

union site_buffer {
	struct runtime_site site;
	char room[sizeof(struct runtime_site) + MAX_SITE_FRAMES * sizeof(uint64_t)];
};

struct runtime_sites *runtime_sites_create(struct budget budget)
{
	size_t share = budget.limit / SITES_SHARE, count = share / USUAL_SITE_BYTES + 1;
	struct runtime_sites *sites =
		xcalloc(1, sizeof(*sites) + count * sizeof(struct runtime_site *));

	sites->budget = budget;
	sites->budget.limit = share;
	budget.limit -= share;
	sites->frames = runtime_frames_create(budget);
	sites->count = count;
	return sites;
}

static size_t size_of(const struct runtime_site *site)
{
	return site ? sizeof(*site) + site->count * sizeof(*site->frames) : 0;
}

static void forget_sites(struct runtime_sites *sites)
{
	for (size_t i = 0; i < sites->count; i++) {
		budget_free(&sites->budget, sites->recent[i], size_of(sites->recent[i]));
		sites->recent[i] = NULL;
	}
}

void runtime_sites_destroy(struct runtime_sites *sites)
{
	if (!sites)
		return;
	forget_sites(sites);
	runtime_frames_destroy(sites->frames);
	free(sites);
}

void runtime_sites_make_room(struct runtime_sites *sites)
{
	if (runtime_frames_sweep(sites->frames) || sites->budget.used > sites->budget.limit)
		forget_sites(sites);
}

const struct runtime_site *runtime_sites_find(struct runtime_sites *sites,
					      const struct runtimes *runtimes, uint64_t generation,
					      const __u64 frame[2])
{
	uint64_t key = hash_add(hash_add(hash_word(generation), frame[0]), frame[1]);
	enum runtime_id id = runtime_of_word(frame[0]);
	const struct runtime_instance *instance = &runtimes->instances[id];
	struct runtime_site **slot = &sites->recent[key % sites->count];
	union site_buffer buffer = { { .key = key } };

	if (*slot && (*slot)->key == key)
		return *slot;
	if (instance->description)
		target_memory_refresh(instance->memory);
	if (!instance->description ||
	    !runtime_table[id]->name(instance->description, frame, sites->frames, &buffer.site)) {
		buffer.site.count = 1;
		buffer.site.frames[0] =
			runtime_frames_intern(sites->frames, id, (struct source){ 0 });
	}
	budget_free(&sites->budget, *slot, size_of(*slot));
	*slot = budget_overdraw(&sites->budget, size_of(&buffer.site));
	return memcpy(*slot, &buffer.site, size_of(&buffer.site));
}
