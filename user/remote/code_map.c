#include "user/remote/code_map.h"

#include "user/base/clock.h"
#include "user/remote/moved_code.h"

#include <string.h>

/* A search for the source of a copy is in vain for generated code, which is far more common. */
#define MAX_SEARCHES 4
#define MAX_SEARCHED_BYTES (128 * MIB)

/* Linkers align segments to huge pages at most. */
#define WIDEST_GAP_IN_A_MODULE (4 * MIB)

enum code_kind {
	CODE_TARGET, /* a module's, at the module's own address; or generated */
	CODE_COPY,   /* a module's, at another address */
	CODE_GATE,
	/* No frame has been in these yet, and they have no module so far. */
	CODE_NEW,	 /* it may still turn out to stand in the place of a module's code */
	CODE_UNSEARCHED, /* it does not, but may be a copy */
};

bool code_map_is_current(const struct code_map *map)
{
	return *map->latest_image == map->image;
}

void code_map_deinit(struct code_map *map)
{
	ranges_clear(&map->ranges);
	free(map->seen);
	map->seen = NULL;
	map->seen_count = 0;
}

static struct module *module_of(struct code_map *map, const struct mapping *mapping, uint64_t time)
{
	if (!mapping->inode || !strcmp(mapping->path, "/dev/zero"))
		return NULL;

	struct module *module = modules_add(map->modules, mapping_open(map->process, mapping),
					    process_open_root(map->process), mapping->path);
	size_t i = 0;

	while (i < map->seen_count && map->seen[i].module != module)
		i++;
	if (module)
		*(i < map->seen_count ? &map->seen[i] : APPEND(map->seen, map->seen_count)) =
			(struct seen_module){ module, time };
	map->changes += module != NULL;
	return module;
}

/* Generated code may come in any number of pieces. Past the budget, walks end there. */
static bool has_room_for(const struct code_map *map, const struct mapping *mapping)
{
	const struct budget *budget = map->ranges.budget;

	return budget->used < (mapping->inode ? budget->limit : budget->limit / 2);
}

static struct range range_for(struct code_map *map, const struct mapping *mapping, uint64_t time)
{
	struct module *module = module_of(map, mapping, time);
	enum code_kind kind = module ? CODE_TARGET : CODE_NEW;

	return (struct range){
		.start = mapping->start,
		.end = mapping->end,
		.born = time,
		.offset = mapping->file_offset,
		.object = module,
		.kind = strstr(mapping->path, "allocbpf-gate") ? CODE_GATE : kind,
	};
}

static void put_moved(struct code_map *map, const struct moved_code *moved, struct module *module,
		      enum code_kind kind)
{
	const struct range *old = ranges_find(&map->ranges, moved->span.start);

	ranges_put(&map->ranges, &(struct range){
					 .start = moved->span.start,
					 .end = moved->span.end,
					 .born = old ? old->born : 0,
					 .offset = moved->file_offset,
					 .object = module,
					 .kind = kind,
				 });
}

/* A mapping that outlasts its line of /proc. */
struct kept_mapping {
	struct mapping mapping;
	char *path;
};

static void keep(struct kept_mapping *kept, const struct mapping *mapping)
{
	free(kept->path);
	*kept = (struct kept_mapping){ *mapping, xstrdup(mapping->path) };
	kept->mapping.path = kept->path;
}

/* Each mapping is dealt with when the next is known, as its neighbours may tell what it is. */
struct filling {
	struct code_map *map;
	uint64_t time;
	struct kept_mapping current, last_of_a_file;
};

/* Returns whether the mapping has the code of the neighbour's file. */
static bool fill_in_place(const struct filling *filling, const struct mapping *neighbour)
{
	const struct mapping *mapping = &filling->current.mapping;
	uint64_t gap = MAX(neighbour->start, mapping->start) - MIN(neighbour->end, mapping->end);
	struct code_map *map = filling->map;
	struct moved_code moved;

	if (!neighbour->inode || neighbour->shared || gap > WIDEST_GAP_IN_A_MODULE ||
	    !moved_code_find_in_place(map->process, mapping, neighbour, &moved))
		return false;

	const struct range *known = ranges_find(&map->ranges, moved.span.start);
	struct module *module = known && known->object && known->end >= moved.span.end
					? NULL
					: module_of(map, neighbour, filling->time);

	if (module)
		put_moved(map, &moved, module, CODE_TARGET);
	return true;
}

static void fill_current(const struct filling *filling, const struct mapping *next)
{
	const struct mapping *mapping = &filling->current.mapping;
	const struct mapping *before = &filling->last_of_a_file.mapping;
	struct code_map *map = filling->map;
	struct range *known = ranges_find(&map->ranges, mapping->start);
	bool is_known = known && known->end >= mapping->end;

	if (!mapping->executable || (is_known && known->kind != CODE_NEW) ||
	    !has_room_for(map, mapping) || !code_map_is_current(map))
		return;
	if (known && known->kind == CODE_NEW && !mapping->writable)
		known->kind = CODE_UNSEARCHED;

	bool is_part_of_its_file = mapping->inode && (mapping->inode == before->inode ||
						      mapping->inode == next->inode);

	if ((!is_part_of_its_file &&
	     (fill_in_place(filling, before) || fill_in_place(filling, next))) ||
	    is_known)
		return;

	struct range range = range_for(map, mapping, filling->time);

	range.born = 0; /* so that any record still to come may take it away */
	if (range.kind == CODE_NEW && !mapping->writable)
		range.kind = CODE_UNSEARCHED;
	ranges_fill(&map->ranges, &range);
}

void code_map_read(struct code_map *map, uint64_t time)
{
	struct filling filling = { .map = map, .time = time };

	for_each_mapping(next, map->process) {
		fill_current(&filling, next);
		if (filling.current.mapping.inode)
			keep(&filling.last_of_a_file, &filling.current.mapping);
		keep(&filling.current, next);
	}
	fill_current(&filling, &(struct mapping){ 0 });
	free(filling.current.path);
	free(filling.last_of_a_file.path);
}

bool code_map_try_reading(struct code_map *map)
{
	uint64_t began = now();

	if (began < map->next_reading)
		return false;
	code_map_read(map, began);
	map->next_reading = began + 20 * (now() - began);
	return true;
}

void code_map_add(struct code_map *map, const struct mapping *mapping, uint64_t time)
{
	if (!has_room_for(map, mapping))
		return;

	struct range range = range_for(map, mapping, time);

	ranges_put(&map->ranges, &range);
}

void code_map_remove(struct code_map *map, uint64_t start, uint64_t length, uint64_t began)
{
	size_t changes_before = map->changes;

	for (struct range *range = ranges_from(&map->ranges, start);
	     length && range && range->start < start + length; range = range_next(range))
		map->changes += range->object != NULL;
	ranges_cut(&map->ranges, start, start + length, began);
	/* A copy of that code may have taken its place, which only /proc can tell. */
	if (map->changes != changes_before)
		map->next_reading = 0;
}

void code_map_copy(struct code_map *map, uint64_t from, uint64_t length, uint64_t to, uint64_t time)
{
	for (struct range *old = ranges_from(&map->ranges, from); old && old->start < from + length;
	     old = range_next(old)) {
		uint64_t start = MAX(old->start, from), end = MIN(old->end, from + length);

		if (old->object && old->born <= time &&
		    map->ranges.budget->used < map->ranges.budget->limit)
			ranges_put(&map->ranges,
				   &(struct range){ start - from + to, end - from + to, time,
						    old->offset + start - old->start,
						    .object = old->object, .kind = old->kind });
	}
}

bool code_map_bias(const struct code_map *map, const struct module *module, uint64_t *bias)
{
	for_each_range(range, &map->ranges) {
		if (range->object != module || range->kind == CODE_COPY)
			continue;
		*bias = range->start - range->offset + module->segments->file_offset -
			module->segments->address;
		return true;
	}
	return false;
}

void code_map_forget_unmapped(struct code_map *map)
{
	uint64_t bias;

	KEEP_IF(map->seen, map->seen_count, code_map_bias(map, it->module, &bias));
}

static struct module *generated_module(struct code_map *map)
{
	struct process_status status;

	if (!map->generated && !map->tried_generated) {
		map->tried_generated = true;

		bool alive = process_read_status(map->process, &status);
		SCOPED char *path =
			xasprintf("/tmp/perf-%d.map", alive ? status.own_pid : map->process->pid);

		map->generated = modules_add_generated(
			map->modules, process_open_root(map->process), path, status.user);
	}
	return map->generated;
}

static void search_for_source(struct code_map *map, struct span within, uint64_t address)
{
	uint64_t searched = 0;
	struct moved_code moved;

	for (size_t i = 0; i < map->seen_count && searched < MAX_SEARCHED_BYTES; i++) {
		struct module *module = map->seen[i].module;

		searched += module->segments->size;
		if (moved_code_find_copy(map->process, within, address, module, &moved)) {
			put_moved(map, &moved, module, CODE_COPY);
			return;
		}
	}
	map->searches++;
}

/* Only when a frame is in it is the code sure to have been written. */
static const struct range *identify(struct code_map *map, uint64_t address)
{
	struct range *range = ranges_find(&map->ranges, address);

	if (range && range->kind == CODE_NEW && code_map_try_reading(map)) {
		range = ranges_find(&map->ranges, address);
		if (range->kind == CODE_NEW)
			range->kind = CODE_UNSEARCHED;
	}
	if (!range || range->kind != CODE_UNSEARCHED)
		return range;
	if (map->searches < MAX_SEARCHES && code_map_is_current(map))
		search_for_source(map, (struct span){ range->start, range->end }, address);
	range = ranges_find(&map->ranges, address);
	if (range->kind == CODE_UNSEARCHED)
		range->kind = CODE_TARGET;
	return range;
}

bool code_map_find(struct code_map *map, uint64_t address, struct code *code)
{
	const struct range *range = identify(map, address);
	struct module *module = range ? range->object : NULL;

	if (!range)
		return false;
	*code = (struct code){ module, address, range->kind == CODE_GATE };
	if (module)
		code->address = module_address(module, address - range->start + range->offset);
	else if (!code->is_gate)
		code->module = generated_module(map);
	return true;
}
