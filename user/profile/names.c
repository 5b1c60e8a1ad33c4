#include "user/profile/names.h"

#include "user/base/hash_table.h"
#include "user/base/text.h"
#include "user/profile/trace.h"

#include <string.h>

struct names {
	HASH_MAP(struct place *) places; /* by frame */
	HASH_MAP(char *) texts;		 /* by hash, or by the next free key after it */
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

	names->places.table.budget = names->texts.table.budget = &names->budget;
	names->budget.limit = budget;
	return names;
}

void names_destroy(struct names *names)
{
	if (!names)
		return;
	names_clear(names);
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
	if (frame_tag(frame) == FRAME_RUNTIME)
		return runtime_frame_of(frame)->place;
	if (frame_tag(frame) == FRAME_GROUP)
		return (const struct place *)(uintptr_t)(frame ^ group_frame(NULL));

	struct place **place = MAP_FIND(&names->places, frame);

	return place ? *place : &unknown.place;
}

static const char *intern(struct names *names, const char *text)
{
	if (!text)
		return NULL;

	SCOPED char *printable = text_printable(text);

	for (uint64_t key = hash_add_text(0, printable);; key++) {
		char **kept = MAP_ADD(&names->texts, key);

		if (!*kept)
			stpcpy(*kept = budget_overdraw(&names->budget, strlen(printable) + 1),
			       printable);
		if (!strcmp(*kept, printable))
			return *kept;
	}
}

static size_t place_size(const struct place *place)
{
	return sizeof(*place) + place->source_count * sizeof(*place->sources);
}

bool names_put(struct names *names, const struct place *place)
{
	if (names->budget.used > names->budget.limit)
		return false;

	struct place *copy = memcpy(budget_overdraw(&names->budget, place_size(place)), place,
				    place_size(place));
	struct place **kept = MAP_ADD(&names->places, place->frame);

	for (uint32_t i = 0; i < copy->source_count; i++) {
		copy->sources[i].function = intern(names, place->sources[i].function);
		copy->sources[i].file = intern(names, place->sources[i].file);
	}
	if (*kept)
		budget_free(&names->budget, *kept, place_size(*kept));
	*kept = copy;
	return true;
}

void names_reach_stage(struct names *names, uint64_t frame, enum naming stage)
{
	struct place **place = MAP_FIND(&names->places, frame);

	if (place) {
		(*place)->stage = MAX((*place)->stage, stage);
	} else {
		union nameless nameless = unknown;

		nameless.place.frame = frame;
		nameless.place.stage = stage;
		names_put(names, &nameless.place);
	}
}

void names_keep(struct names *names, const bool *needed)
{
	bool has_dropped = false;

	for (size_t i = 0; i < names->module_count; i++) {
		has_dropped |= names->modules[i] && !needed[i];
		names->modules[i] = needed[i] ? names->modules[i] : NULL;
	}
	for (uint32_t i = names->places.table.count; has_dropped && i--;) {
		struct place *place = names->places.values[i];

		if (!names->modules[frame_module(place->frame)]) {
			hash_table_remove(&names->places.table, place->frame);
			budget_free(&names->budget, place, place_size(place));
		}
	}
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
	for (uint32_t i = 0; i < names->places.table.count; i++)
		free(names->places.values[i]);
	for (uint32_t i = 0; i < names->texts.table.count; i++)
		free(names->texts.values[i]);
	hash_table_clear(&names->places.table);
	hash_table_clear(&names->texts.table);
	names->budget.used = 0;
}
