#include "user/process/code_map.h"

#include "user/base/clock.h"

#include <string.h>

enum { CODE_TARGET, CODE_GATE };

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
	return (struct range){
		.start = mapping->start,
		.end = mapping->end,
		.born = time,
		.offset = mapping->file_offset,
		.object = module_of(map, mapping, time),
		.kind = strstr(mapping->path, "allocbpf-gate") ? CODE_GATE : CODE_TARGET,
	};
}

struct filling {
	struct code_map *map;
	uint64_t time;
};

static void fill(void *context, const struct mapping *mapping)
{
	const struct filling *filling = context;
	struct code_map *map = filling->map;
	const struct range *known = ranges_find(&map->ranges, mapping->start);

	if (!mapping->executable || (known && known->end >= mapping->end) ||
	    !has_room_for(map, mapping) || !code_map_is_current(map))
		return;

	struct range range = range_for(map, mapping, filling->time);

	range.born = 0; /* so that any record still to come may take it away */
	ranges_fill(&map->ranges, &range);
}

void code_map_read(struct code_map *map, uint64_t time)
{
	maps_visit(map->process, fill, &(struct filling){ map, time });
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
	for (struct range *range = ranges_from(&map->ranges, start);
	     length && range && range->start < start + length; range = range_next(range))
		map->changes += range->object != NULL;
	ranges_cut(&map->ranges, start, start + length, began);
}

bool code_map_bias(const struct code_map *map, const struct module *module, uint64_t *bias)
{
	for_each_range(range, &map->ranges) {
		if (range->object != module)
			continue;
		*bias = range->start - range->offset + module->segments->file_offset -
			module->segments->address;
		return true;
	}
	return false;
}

void code_map_forget_unmapped(struct code_map *map)
{
	size_t kept = 0;
	uint64_t bias;

	for (size_t i = 0; i < map->seen_count; i++)
		if (code_map_bias(map, map->seen[i].module, &bias))
			map->seen[kept++] = map->seen[i];
	map->seen_count = kept;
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

bool code_map_find(struct code_map *map, uint64_t address, struct code *code)
{
	const struct range *range = ranges_find(&map->ranges, address);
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
