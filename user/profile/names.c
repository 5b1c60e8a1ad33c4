#include "user/profile/names.h"

#include "user/base/hash.h"
#include "user/base/text.h"
#include "user/profile/java_frames.h"

#include <libiberty/hashtab.h>
#include <string.h>

struct names {
	htab_t places, texts;
	const struct module_name **modules;
	size_t module_count;
	struct budget budget;
};

/* Its one source is all zeros. */
union nameless {
	char room[sizeof(struct place) + sizeof(struct source)];
	struct place place;
};

static const union nameless unknown = { .place.source_count = 1 };

struct names *names_create(size_t budget)
{
	struct names *names = NEW(struct names);

	names->places = htab_create(256, hash_leading_word, same_leading_word, free);
	names->texts = htab_create(256, htab_hash_string, htab_eq_string, free);
	names->budget.limit = budget;
	return names;
}

void names_destroy(struct names *names)
{
	if (!names)
		return;
	htab_delete(names->places);
	htab_delete(names->texts);
	free(names->modules);
	free(names);
}

void names_put_module(struct names *names, uint32_t index, const struct module_name *name)
{
	while (names->module_count <= index)
		*APPEND(names->modules, names->module_count) = NULL;
	names->modules[index] = name;
}

const struct module_name *names_module(const struct names *names, uint64_t frame)
{
	if (frame_tag(frame) != FRAME_MODULE || frame_module(frame) >= names->module_count)
		return NULL;

	const struct module_name *module = names->modules[frame_module(frame)];

	return module && !module->generated ? module : NULL;
}

uint64_t group_frame(const struct place *place)
{
	return (uint64_t)FRAME_GROUP << FRAME_TAG_SHIFT | (uintptr_t)place;
}

const struct place *names_find(const struct names *names, uint64_t frame)
{
	if (frame_tag(frame) == FRAME_JAVA)
		return java_frame_of(frame)->place;
	if (frame_tag(frame) == FRAME_GROUP)
		return (const struct place *)(uintptr_t)(frame ^ group_frame(NULL));
	return htab_find(names->places, &frame) ?: &unknown.place;
}

static const char *intern(struct names *names, const char *text)
{
	if (!text)
		return NULL;

	char *printable = text_printable(text);
	void **slot = htab_find_slot(names->texts, printable, INSERT);

	if (*slot) {
		free(printable);
	} else {
		*slot = printable;
		names->budget.used += footprint(strlen(printable) + 1) + SLOT_BYTES;
	}
	return *slot;
}

static size_t place_size(const struct place *place)
{
	return sizeof(*place) + place->source_count * sizeof(*place->sources);
}

bool names_put(struct names *names, const struct place *place)
{
	if (names->budget.used > names->budget.limit)
		return false;

	struct place *copy = xmemdup(place, place_size(place), place_size(place));
	void **slot = htab_find_slot(names->places, copy, INSERT);

	for (uint32_t i = 0; i < copy->source_count; i++) {
		copy->sources[i].function = intern(names, place->sources[i].function);
		copy->sources[i].file = intern(names, place->sources[i].file);
	}
	if (*slot)
		budget_free(&names->budget, *slot, place_size(*slot));
	else
		names->budget.used += SLOT_BYTES;
	names->budget.used += footprint(place_size(copy));
	*slot = copy;
	return true;
}

void names_reach_stage(struct names *names, uint64_t frame, enum naming stage)
{
	struct place *place = htab_find(names->places, &frame);

	if (place) {
		place->stage = MAX(place->stage, stage);
	} else {
		union nameless nameless = unknown;

		nameless.place.frame = frame;
		nameless.place.stage = stage;
		names_put(names, &nameless.place);
	}
}

static int drop_if_orphan(void **slot, void *context)
{
	struct names *names = context;
	const struct place *place = *slot;

	if (!names->modules[frame_module(place->frame)]) {
		names->budget.used -= footprint(place_size(place)) + SLOT_BYTES;
		htab_clear_slot(names->places, slot);
	}
	return true;
}

void names_keep(struct names *names, const bool *needed)
{
	bool has_dropped = false;

	for (size_t i = 0; i < names->module_count; i++) {
		has_dropped |= names->modules[i] && !needed[i];
		names->modules[i] = needed[i] ? names->modules[i] : NULL;
	}
	if (has_dropped)
		htab_traverse(names->places, drop_if_orphan, names);
}

size_t names_size(const struct names *names)
{
	return names->budget.used;
}

void names_allow(struct names *names, size_t bytes)
{
	names->budget.limit = names->budget.used + bytes;
}

void names_clear(struct names *names)
{
	htab_empty(names->places);
	htab_empty(names->texts);
	names->budget.used = 0;
}
