#include "user/process/code_map.h"

#include "user/base/clock.h"

void code_map_init(struct code_map *map, struct modules *modules, const struct process *process,
		   struct budget *budget)
{
	*map = (struct code_map){ .ranges.budget = budget, .modules = modules, .process = process };
}

void code_map_deinit(struct code_map *map)
{
	ranges_clear(&map->ranges);
	free(map->seen);
	map->seen = NULL;
	map->seen_count = 0;
}

static struct module *module_of(struct code_map *map, const struct mapping *mapping)
{
	if (!mapping->inode)
		return NULL;

	struct module *module = modules_add(map->modules, mapping_open(map->process, mapping),
					    process_open_root(map->process), mapping->path);
	size_t i = 0;

	while (i < map->seen_count && map->seen[i] != module)
		i++;
	if (module && i == map->seen_count)
		*APPEND(map->seen, map->seen_count) = module;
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
		.object = module_of(map, mapping),
	};
}

static void fill(void *context, const struct mapping *mapping)
{
	struct code_map *map = context;
	const struct range *known = ranges_find(&map->ranges, mapping->start);

	if (!mapping->executable || (known && known->end >= mapping->end) ||
	    !has_room_for(map, mapping))
		return;

	struct range range = range_for(map, mapping, 0);

	ranges_fill(&map->ranges, &range);
}

void code_map_read(struct code_map *map)
{
	maps_visit(map->process, fill, map);
}

bool code_map_try_reading(struct code_map *map)
{
	uint64_t began = now();

	if (began < map->next_reading)
		return false;
	code_map_read(map);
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
	ranges_cut(&map->ranges, start, start + length, began);
}

bool code_map_find(const struct code_map *map, uint64_t address, struct code *code)
{
	const struct range *range = ranges_find(&map->ranges, address);

	if (!range)
		return false;
	code->module = range->object;
	code->address =
		code->module ? module_address(code->module, address - range->start + range->offset)
			     : address;
	return true;
}
