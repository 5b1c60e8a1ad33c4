#include "user/symbols/folded_frames.h"

#include <string.h>

#define FIRST_SPARE (MAX_MODULES - SPARE_MODULE_INDEXES)
#define NO_MODULE UINT32_MAX

/* Past these, further frames keep the names of all the functions folded there. */
#define MAX_FOLDED_FRAMES 4096
#define MAX_CALLERS 8192

void folded_frames_deinit(struct folded_frames *folded)
{
	free(folded->all);
	free(folded->modules);
	hash_table_clear(&folded->callees.table);
}

void folded_frames_keep(struct folded_frames *folded, bool *needed)
{
	for (size_t i = 0; i < folded->module_count; i++) {
		needed[FIRST_SPARE + i] =
			folded->modules[i] != NO_MODULE && needed[folded->modules[i]];
		if (!needed[FIRST_SPARE + i])
			folded->modules[i] = NO_MODULE;
	}
	KEEP_IF(folded->all, folded->count, needed[frame_module(it->frame)]);
	for (size_t i = 0; i < folded->callees.table.count; i++)
		if (!needed[frame_module(folded->callees.table.keys[i])])
			hash_table_clear(&folded->callees.table);
}

static bool is_in_file(uint64_t frame)
{
	return frame_tag(frame) == FRAME_MODULE && frame_module(frame) < FIRST_SPARE;
}

static bool is_folded(const struct names *names, uint64_t frame)
{
	const struct place *place = names_find(names, frame);
	const char *function = place->sources[place->source_count - 1].function;

	return is_in_file(frame) && names_module(names, frame) && function &&
	       strstr(function, FOLDED_SEPARATOR);
}

void folded_frames_find_callers(struct folded_frames *folded, const struct names *names,
				const struct selected_view *view, struct hash_table *callers)
{
	for_each_selected_row(row, view) {
		bool calls_folded = false;

		for_each_frame(at, row->trace) {
			if (calls_folded && is_in_file(at.frame) &&
			    folded->callees.table.count < MAX_CALLERS &&
			    !MAP_FIND(&folded->callees, at.frame)) {
				MAP_ADD(&folded->callees, at.frame);
				hash_table_add(callers, at.frame);
			}
			calls_folded = is_folded(names, at.frame);
		}
	}
}

void folded_frames_set_callee(struct folded_frames *folded, uint64_t caller, uint64_t key)
{
	*MAP_ADD(&folded->callees, caller) = key;
}

/* The spare index for MODULE that comes after RANK others; or NO_MODULE if none is left. */
static uint32_t spare_index(struct folded_frames *folded, uint32_t module, size_t rank)
{
	size_t vacant = folded->module_count;

	for (size_t i = 0; i < folded->module_count; i++) {
		if (folded->modules[i] == module && !rank--)
			return FIRST_SPARE + i;
		if (folded->modules[i] == module)
			vacant = folded->module_count; /* a new one must come after these */
		else if (folded->modules[i] == NO_MODULE)
			vacant = MIN(vacant, i);
	}
	if (vacant == SPARE_MODULE_INDEXES)
		return NO_MODULE;
	*(vacant < folded->module_count ? &folded->modules[vacant]
					: APPEND(folded->modules, folded->module_count)) = module;
	return FIRST_SPARE + vacant;
}

static uint64_t frame_for(struct folded_frames *folded, uint64_t origin, uint64_t key)
{
	size_t others = 0;

	for (size_t i = 0; i < folded->count; i++) {
		if (folded->all[i].origin == origin && folded->all[i].key == key)
			return folded->all[i].frame;
		others += folded->all[i].origin == origin;
	}

	uint32_t index = folded->count < MAX_FOLDED_FRAMES
				 ? spare_index(folded, frame_module(origin), others)
				 : NO_MODULE;
	uint64_t frame = index == NO_MODULE ? origin : frame_in_module(index, frame_offset(origin));

	if (frame != origin)
		*APPEND(folded->all, folded->count) = (struct folded_frame){ frame, origin, key };
	return frame;
}

/* Returns the size of the trace that it has made, if any. */
static size_t apply_to_row(struct folded_frames *folded, const struct names *names, struct row *row)
{
	uint64_t frames[MAX_FRAMES];
	union trace_buffer buffer;
	bool has_changed = false;

	trace_unpack(row->trace, frames);
	for (size_t i = 0; i + 1 < row->trace->depth; i++) {
		const uint64_t *key = MAP_FIND(&folded->callees, frames[i + 1]);

		if (!key || !*key || !is_folded(names, frames[i]))
			continue;
		frames[i] = frame_for(folded, frames[i], *key);
		has_changed = true;
	}
	if (!has_changed)
		return 0;
	memcpy(&buffer.trace, row->trace, sizeof(buffer.trace));
	trace_pack(&buffer.trace, frames);
	trace_release(row->trace);
	row->trace = trace_copy(&buffer.trace);
	return footprint(trace_size(row->trace));
}

size_t folded_frames_apply(struct folded_frames *folded, const struct names *names,
			   struct selected_view *view, size_t room)
{
	size_t spent = 0;

	for_each_selected_row(row, view)
		if (row->trace && folded->callees.table.count &&
		    spent + footprint(sizeof(union trace_buffer)) <= room)
			spent += apply_to_row(folded, names, row);
	return spent;
}

struct folded_frame folded_frames_find(const struct folded_frames *folded, uint64_t frame)
{
	for (size_t i = 0; frame_module(frame) >= FIRST_SPARE && i < folded->count; i++)
		if (folded->all[i].frame == frame)
			return folded->all[i];
	return (struct folded_frame){ frame, frame, 0 };
}
