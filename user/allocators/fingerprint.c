#include "user/allocators/fingerprint.h"

#include "user/allocators/table.h"
#include "user/base/memory.h"
#include "user/binary/elf_file.h"
#include "user/profile/runtime_table.h"

#include <string.h>

/* No more of a section is searched, so a file cannot hold up a report for long. */
#define MAX_SEARCHED_BYTES (128 * MIB)

static bool has_text(struct cursor section, const char *text)
{
	section.left = MIN(section.left, MAX_SEARCHED_BYTES);
	return text && cursor_has_text(section, text);
}

static const char *find_allocator(struct cursor section)
{
	for (size_t i = 0; i < allocator_count; i++)
		if (has_text(section, allocators[i].fingerprint))
			return allocators[i].name;
	return NULL;
}

static const struct pool_kind *find_runtime(struct cursor section)
{
	for (const struct pool_kind *heap = runtime_heaps; heap->name; heap++)
		if (has_text(section, heap->runtime_mark))
			return heap;
	return NULL;
}

struct fingerprint fingerprint_read(int fd)
{
	SCOPED_ELF Elf *elf = elf_file_open(fd);
	struct cursor constants = elf_file_bytes(elf, ".rodata"),
		      names = elf_file_bytes(elf, ".strtab");
	struct fingerprint print = {
		.runtime = find_runtime(constants),
		.is_stripped = elf && !names.left,
	};

	/* An allocator within a runtime serves the runtime's heap. */
	if (print.runtime)
		return print;
	print.allocator = find_allocator(constants) ?: find_allocator(names);
	/* The paths of the standard library's sources, which its panics print. */
	print.is_rust = has_text(constants, "/library/core/src/") ||
			has_text(constants, "library/std/src/");
	return print;
}
