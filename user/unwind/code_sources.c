#include "user/unwind/code_sources.h"

#include "user/remote/memory.h"

/* libdw keeps what it has parsed, so files are closed again to bound that. */
#define LOOKUPS_PER_OPENING 8192

#define LONGEST_CALL_BYTES 16

/* Those that are in use stay open. */
void code_sources_close(struct code_sources *sources)
{
	for (size_t i = 0; i < OPEN_FILES; i++) {
		if (sources->files[i].users)
			continue;
		cfi_close(sources->files[i].cfi);
		sources->files[i] = (struct open_code_file){ 0 };
	}
}

static struct open_code_file *open_file(struct code_sources *sources, const struct module *module)
{
	struct open_code_file *file;

	if (++sources->lookups % LOOKUPS_PER_OPENING == 0)
		code_sources_close(sources);
	for (file = sources->files; file < sources->files + OPEN_FILES; file++)
		if (file->module == module)
			return file;
	do
		file = &sources->files[sources->next_file++ % OPEN_FILES];
	while (file->users);
	cfi_close(file->cfi);
	*file = (struct open_code_file){ module, cfi_open(module->fd), 0 };
	return file;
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
		source.file = open_file(sources, code.module);
		source.cfi = source.file->cfi;
		source.address = code.address;
		source.code = code_bytes_of_segment(source.cfi->elf, code.address);
		source.file->users++;
	}
	return source;
}

void code_source_release(struct code_source *source)
{
	if (source->file)
		source->file->users--;
	free(source->copy);
}
