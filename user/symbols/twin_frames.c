#include "user/symbols/twin_frames.h"

#include <string.h>

#define FIRST_SPARE (MAX_MODULES - SPARE_MODULE_INDEXES)
#define NO_MODULE UINT32_MAX

/* Past these, further frames keep the names of all their twins. */
#define MAX_TWIN_FRAMES 4096
#define MAX_CALLERS 8192

static void forget_callers(struct twin_frames *twins)
{
	frame_set_deinit(&twins->callers);
	free(twins->callees);
	twins->callers = (struct frame_set){ 0 };
	twins->callees = NULL;
}

void twin_frames_deinit(struct twin_frames *twins)
{
	free(twins->all);
	free(twins->modules);
	forget_callers(twins);
}

void twin_frames_keep(struct twin_frames *twins, bool *needed)
{
	size_t kept = 0;

	for (size_t i = 0; i < twins->module_count; i++) {
		needed[FIRST_SPARE + i] =
			twins->modules[i] != NO_MODULE && needed[twins->modules[i]];
		if (!needed[FIRST_SPARE + i])
			twins->modules[i] = NO_MODULE;
	}
	for (size_t i = 0; i < twins->count; i++)
		if (needed[frame_module(twins->all[i].frame)])
			twins->all[kept++] = twins->all[i];
	twins->count = kept;
	for (size_t i = 0; i < twins->callers.count; i++)
		if (!needed[frame_module(twins->callers.frames[i])])
			forget_callers(twins);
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
	       strstr(function, TWIN_SEPARATOR);
}

void twin_frames_find_callers(struct twin_frames *twins, const struct names *names,
			      const struct selected_view *view, struct frame_set *callers)
{
	for_each_selected_row(row, view) {
		bool calls_twin = false;

		for_each_frame(at, row->trace) {
			size_t count = twins->callers.count;

			if (calls_twin && is_in_file(at.frame) && count < MAX_CALLERS &&
			    frame_set_add(&twins->callers, at.frame) == count) {
				*APPEND(twins->callees, count) = 0;
				frame_set_add(callers, at.frame);
			}
			calls_twin = is_folded(names, at.frame);
		}
	}
}

void twin_frames_set_callee(struct twin_frames *twins, uint64_t caller, uint64_t key)
{
	twins->callees[frame_set_add(&twins->callers, caller)] = key;
}

/* The spare index for MODULE that comes after RANK others; or NO_MODULE if none is left. */
static uint32_t spare_index(struct twin_frames *twins, uint32_t module, size_t rank)
{
	size_t vacant = twins->module_count;

	for (size_t i = 0; i < twins->module_count; i++) {
		if (twins->modules[i] == module && !rank--)
			return FIRST_SPARE + i;
		if (twins->modules[i] == module)
			vacant = twins->module_count; /* a new one must come after these */
		else if (twins->modules[i] == NO_MODULE)
			vacant = MIN(vacant, i);
	}
	if (vacant == SPARE_MODULE_INDEXES)
		return NO_MODULE;
	*(vacant < twins->module_count ? &twins->modules[vacant]
				       : APPEND(twins->modules, twins->module_count)) = module;
	return FIRST_SPARE + vacant;
}

static uint64_t frame_for(struct twin_frames *twins, uint64_t origin, uint64_t key)
{
	size_t others = 0;

	for (size_t i = 0; i < twins->count; i++) {
		if (twins->all[i].origin == origin && twins->all[i].key == key)
			return twins->all[i].frame;
		others += twins->all[i].origin == origin;
	}

	uint32_t index = twins->count < MAX_TWIN_FRAMES
				 ? spare_index(twins, frame_module(origin), others)
				 : NO_MODULE;
	uint64_t frame = index == NO_MODULE ? origin : frame_in_module(index, frame_offset(origin));

	if (frame != origin)
		*APPEND(twins->all, twins->count) = (struct twin_frame){ frame, origin, key };
	return frame;
}

/* Returns the size of the trace that it has made, if any. */
static size_t apply_to_row(struct twin_frames *twins, const struct names *names, struct row *row)
{
	uint64_t frames[MAX_FRAMES];
	union trace_buffer buffer;
	bool has_changed = false;

	trace_unpack(row->trace, frames);
	for (size_t i = 0; i + 1 < row->trace->depth; i++) {
		if (!frame_set_has(&twins->callers, frames[i + 1]) || !is_folded(names, frames[i]))
			continue;

		uint64_t key = twins->callees[frame_set_add(&twins->callers, frames[i + 1])];

		frames[i] = key ? frame_for(twins, frames[i], key) : frames[i];
		has_changed |= key != 0;
	}
	if (!has_changed)
		return 0;
	memcpy(&buffer.trace, row->trace, sizeof(buffer.trace));
	trace_pack(&buffer.trace, frames);
	trace_release(row->trace);
	row->trace = trace_copy(&buffer.trace);
	return footprint(trace_size(row->trace));
}

size_t twin_frames_apply(struct twin_frames *twins, const struct names *names,
			 struct selected_view *view, size_t room)
{
	size_t spent = 0;

	for_each_selected_row(row, view)
		if (row->trace && twins->callers.count &&
		    spent + footprint(sizeof(union trace_buffer)) <= room)
			spent += apply_to_row(twins, names, row);
	return spent;
}

struct twin_frame twin_frames_find(const struct twin_frames *twins, uint64_t frame)
{
	for (size_t i = 0; frame_module(frame) >= FIRST_SPARE && i < twins->count; i++)
		if (twins->all[i].frame == frame)
			return twins->all[i];
	return (struct twin_frame){ frame, frame, 0 };
}
