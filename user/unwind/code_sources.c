#include "user/unwind/code_sources.h"

#include "user/remote/memory.h"

/* libdw keeps what it has parsed, so files are closed again to bound that. */
#define LOOKUPS_PER_OPENING 8192

#define LONGEST_CALL_BYTES 16

static void close_file(struct code_sources *sources, size_t index)
{
	cfi_close(sources->files[index].cfi);
	sources->files[index].cfi = NULL;
	sources->files[index].module = NULL;
}

/* Those that are in use stay open. */
void code_sources_close(struct code_sources *sources)
{
	for (size_t i = 0; i < OPEN_FILES; i++)
		if (!sources->files[i].users)
			close_file(sources, i);
}

static size_t open_file(struct code_sources *sources, const struct module *module)
{
	size_t i;

	if (++sources->lookups % LOOKUPS_PER_OPENING == 0)
		code_sources_close(sources);
	for (i = 0; i < OPEN_FILES; i++)
		if (sources->files[i].module == module)
			return i;
	do
		i = sources->next_file++ % OPEN_FILES;
	while (sources->files[i].users);
	close_file(sources, i);
	sources->files[i].module = module;
	sources->files[i].cfi = cfi_open(module->fd);
	return i;
}

static void copy_code(const struct code_map *map, uint64_t pc, size_t reach,
		      struct code_source *source)
{
	const struct range *range = ranges_find(&map->ranges, pc);
	uint64_t start = pc - MIN(pc - range->start, LONGEST_CALL_BYTES + reach / 4);
	size_t size = pc - start + MIN(range->end - pc, reach);
	SCOPED_MEMORY struct memory *memory = memory_open(map->process);

	source->copy = xmalloc(size);

	size_t length = memory_read_some(memory, start, source->copy, size);

	if (length > pc - start && code_map_is_current(map))
		source->code = (struct code_bytes){ source->copy, start, length, NULL };
}

struct code_source code_source_find(struct code_sources *sources, struct code_map *map, uint64_t pc,
				    size_t reach)
{
	struct code code;
	struct code_source source = { .address = pc, .is_known = code_map_find(map, pc, &code) };

	if (!source.is_known)
		return source;
	source.is_gate = code.is_gate;
	source.is_generated = !code.is_gate && (!code.module || code.module->name.generated);
	if (source.is_generated && reach) {
		copy_code(map, pc, reach, &source);
	} else if (code.module && code.module->fd >= 0) {
		size_t index = open_file(sources, code.module);

		source.cfi = sources->files[index].cfi;
		source.users = &sources->files[index].users;
		source.address = code.address;
		source.code = cfi_code(source.cfi, code.address);
		++*source.users;
	}
	return source;
}

void code_source_release(struct code_source *source)
{
	if (source->users)
		--*source->users;
	free(source->copy);
}
