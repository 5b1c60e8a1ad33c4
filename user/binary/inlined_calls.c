#include "user/binary/inlined_calls.h"

#include "user/binary/dwarf_entries.h"

#include <dwarf.h>

static bool note_call(void *context, Dwarf_Die *entry)
{
	struct inlined_calls *calls = context;
	struct code_ranges ranges = { .unit = calls->unit, .entry = entry };

	if (dwarf_tag(entry) != DW_TAG_inlined_subroutine)
		return dwarf_tag(entry) != DW_TAG_subprogram;
	for (struct span range; code_ranges_next(&ranges, &range);)
		*APPEND(calls->ranges, calls->range_count) =
			(struct call_range){ range, calls->count };
	*APPEND(calls->all, calls->count) = *entry;
	return true;
}

struct inlined_calls inlined_calls_read(struct unit *unit, Dwarf_Die *function)
{
	struct inlined_calls calls = { .unit = unit, .function = *function };

	entry_visit_tree(function, note_call, &calls);
	return calls;
}

void inlined_calls_deinit(struct inlined_calls *calls)
{
	free(calls->all);
	free(calls->ranges);
	*calls = (struct inlined_calls){ 0 };
}

struct call_path inlined_calls_at(const struct inlined_calls *calls, uint64_t address)
{
	struct call_path path = { .length = 0 };

	for (size_t i = 0; i < calls->range_count && path.length < ARRAY_SIZE(path.indexes); i++)
		if (span_holds(calls->ranges[i].code, address))
			path.indexes[path.length++] = calls->ranges[i].index;
	return path;
}

struct source inlined_calls_place(const struct inlined_calls *calls, const struct call_path *path,
				  uint32_t depth, struct line line)
{
	if (depth < path->length) {
		Dwarf_Die *call = &calls->all[path->indexes[depth]];

		line.file = entry_number(call, DW_AT_call_file, -1);
		line.number = entry_number(call, DW_AT_call_line, 0);
	}
	return (struct source){ .file = unit_file(calls->unit, line.file), .line = line.number };
}

void inlined_calls_answer(struct inlined_calls *calls, const struct call_path *path,
			  struct line line, const struct lookup *lookup, size_t index)
{
	struct source sources[MAX_INLINE_DEPTH];

	for (uint32_t depth = 0; depth <= path->length; depth++) {
		struct source *source = &sources[path->length - depth];

		*source = inlined_calls_place(calls, path, depth, line);
		source->function = entry_function(depth ? &calls->all[path->indexes[depth - 1]]
							: &calls->function);
	}
	lookup->answer(lookup->context, index, sources, path->length + 1);
	for (uint32_t i = 0; i <= path->length; i++)
		free((char *)sources[i].function);
}
