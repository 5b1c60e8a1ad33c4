#include "user/allocators/fingerprint.h"

#include "user/base/memory.h"
#include "user/binary/elf_file.h"
#include "user/profile/runtime_table.h"

#include <string.h>

/* No more of a section is searched, so a file cannot hold up a report for long. */
#define MAX_SEARCHED_BYTES (128 * MIB)

/* A string that only the thing itself has, and not the code that merely calls it. */
struct mark {
	const char *name, *text;
};

static const struct mark allocator_marks[] = {
	{ "jemalloc", "<jemalloc>: " }, { "mimalloc", "mimalloc: " },
	{ "tcmalloc", "/tcmalloc.cc" }, { "snmalloc", "8snmalloc" },
	{ "rpmalloc", "_rpmalloc_" },
};

/* The paths of the standard library's sources, which its panics print. */
static const struct mark rust_marks[] = {
	{ "Rust", "/library/core/src/" },
	{ "Rust", "library/std/src/" },
};

struct text {
	const char *bytes;
	size_t size;
};

/* Empty if the file has no such section. */
static struct text section_text(Elf *elf, const char *name)
{
	size_t file_size;
	const char *file = elf_rawfile(elf, &file_size);
	Elf_Scn *section = elf_file_section(elf, name);
	GElf_Shdr header;

	if (!file || !section || !gelf_getshdr(section, &header) || header.sh_offset > file_size)
		return (struct text){ "", 0 };
	return (struct text){ file + header.sh_offset,
			      MIN(MIN(header.sh_size, file_size - header.sh_offset),
				  MAX_SEARCHED_BYTES) };
}

static const char *find_mark(struct text text, const struct mark *marks, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (memmem(text.bytes, text.size, marks[i].text, strlen(marks[i].text)))
			return marks[i].name;
	return NULL;
}

static const struct pool_kind *find_runtime(struct text text)
{
	for (const struct pool_kind *heap = runtime_heaps; heap->name; heap++)
		if (memmem(text.bytes, text.size, heap->runtime_mark, strlen(heap->runtime_mark)))
			return heap;
	return NULL;
}

#define FIND_MARK(text, marks) find_mark(text, marks, ARRAY_SIZE(marks))

struct fingerprint fingerprint_read(int fd)
{
	SCOPED_ELF Elf *elf = fd < 0 ? NULL : elf_file_open(fd);

	if (!elf)
		return (struct fingerprint){ 0 };

	struct text constants = section_text(elf, ".rodata"), names = section_text(elf, ".strtab");
	struct fingerprint print = {
		.runtime = find_runtime(constants),
		.is_stripped = !names.size,
	};

	/* An allocator within a runtime serves the runtime's heap. */
	if (print.runtime)
		return print;
	print.allocator =
		FIND_MARK(constants, allocator_marks) ?: FIND_MARK(names, allocator_marks);
	print.is_rust = FIND_MARK(constants, rust_marks);
	return print;
}
