#include "user/unwind/java_sites.h"

#include "user/base/hash.h"
#include "user/unwind/saved_stack.h"

/* Of the budget, for the sites; the rest is for the frames' names. */
#define SITES_SHARE 32
#define USUAL_SITE_BYTES 128

struct java_sites {
	struct java_frames *frames;
	struct budget budget;
	size_t count;
	struct java_site *recent[]; /* by key */
};

union site_buffer {
	struct java_site site;
	char room[sizeof(struct java_site) + MAX_JAVA_INLINING * sizeof(uint64_t)];
};

struct java_sites *java_sites_create(struct budget budget)
{
	size_t share = budget.limit / SITES_SHARE, count = share / USUAL_SITE_BYTES + 1;
	struct java_sites *sites = xcalloc(1, sizeof(*sites) + count * sizeof(struct java_site *));

	sites->budget = budget;
	sites->budget.limit = share;
	budget.limit -= share;
	sites->frames = java_frames_create(budget);
	sites->count = count;
	return sites;
}

static size_t size_of(const struct java_site *site)
{
	return site ? sizeof(*site) + site->count * sizeof(*site->frames) : 0;
}

static void forget_sites(struct java_sites *sites)
{
	for (size_t i = 0; i < sites->count; i++) {
		budget_free(&sites->budget, sites->recent[i], size_of(sites->recent[i]));
		sites->recent[i] = NULL;
	}
}

void java_sites_destroy(struct java_sites *sites)
{
	if (!sites)
		return;
	forget_sites(sites);
	java_frames_destroy(sites->frames);
	free(sites);
}

void java_sites_make_room(struct java_sites *sites)
{
	if (java_frames_sweep(sites->frames) || sites->budget.used > sites->budget.limit)
		forget_sites(sites);
}

static bool is_still_there(const struct jvm *jvm, bool is_method, uint64_t address, uint64_t id)
{
	unsigned ignored_bits = is_method ? UNLOADINGS_BITS : 0; /* other classes may have gone */
	struct java_facts facts;

	jvm_memory_refresh(jvm->memory);
	return read_java_facts(jvm, address, is_method, &facts) &&
	       facts.id >> ignored_bits == id >> ignored_bits;
}

static bool name_interpreted(struct java_sites *sites, const struct jvm *jvm, uint64_t method,
			     uint64_t detail, struct java_site *site)
{
	site->frames[site->count++] = method_frame(
		jvm, (struct activation){ method, detail & NO_BYTECODE }, sites->frames);
	return site->frames[0] && is_still_there(jvm, true, method, detail >> BYTECODE_BITS);
}

static bool name_compiled(struct java_sites *sites, const struct jvm *jvm, uint64_t address,
			  uint64_t id, struct java_site *site)
{
	struct walk_memory memory = { .jvm = jvm };
	uint64_t blob = find_blob(&memory, &jvm->walk, address);
	struct activation activations[MAX_JAVA_INLINING];
	char name[64];

	/* Stubs are left out, so that a stack is the same however its code was run. */
	if (!id) {
		jvm_memory_text(jvm->memory, jvm_value(jvm, blob, jvm->blob_name), name,
				sizeof(name));
		site->is_gap = strcasestr(name, "continuation") ||
			       !strcmp(name, "StubRoutines (3)"); /* as 19 and 20 call it */
		return true;
	}
	site->count = blob ? methods_at(jvm, blob, address, activations) : 0;
	site->is_last =
		site->count && activations->bytecode == NO_BYTECODE && is_below_frame(jvm, address);
	for (size_t i = 0; i < site->count; i++)
		if (!(site->frames[i] = method_frame(jvm, activations[i], sites->frames)))
			return false;
	/* Code whose classes were unloaded may linger, but with no method. */
	return site->count && is_still_there(jvm, false, address, id) &&
	       jvm_value(jvm, blob, jvm->method);
}

const struct java_site *java_sites_find(struct java_sites *sites, const struct jvm *jvm,
					uint64_t generation, const __u64 frame[2])
{
	uint64_t key = hash_add(hash_add(hash_word(generation), frame[0]), frame[1]);
	uint64_t address = frame[0] & HIGHEST_USER_ADDRESS;
	struct java_site **slot = &sites->recent[key % sites->count];
	union site_buffer buffer = { { .key = key } };

	if (*slot && (*slot)->key == key)
		return *slot;
	if (jvm)
		jvm_memory_refresh(jvm->memory);
	if (!jvm || !(frame_tag(frame[0]) == FRAME_COMPILED ? name_compiled : name_interpreted)(
			    sites, jvm, address, frame[1], &buffer.site)) {
		buffer.site.count = 1;
		buffer.site.frames[0] = java_frames_intern(sites->frames, (struct source){ 0 });
	}
	budget_free(&sites->budget, *slot, size_of(*slot));
	*slot = budget_overdraw(&sites->budget, size_of(&buffer.site));
	return memcpy(*slot, &buffer.site, size_of(&buffer.site));
}
