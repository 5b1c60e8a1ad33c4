#include "user/binary/allocators.h"

#include "user/base/memory.h"

#include <string.h>

/* Arguments count from 1; 0 is none. */
struct entry {
	const char *name;
	enum entry_role role;
	uint8_t size, count, pointer;
	bool independent; /* it never returns a block that it got from another entry */
};

/* reallocarray and libstdc++'s operators are left out: they only call these. */
static const struct entry entries[] = {
	{ "malloc", ENTRY_ALLOCATE, .size = 1, .independent = true },
	{ "calloc", ENTRY_ALLOCATE, .count = 1, .size = 2 },
	{ "realloc", ENTRY_REALLOCATE, .pointer = 1, .size = 2 },
	{ "free", ENTRY_RELEASE, .pointer = 1 },
	{ "memalign", ENTRY_ALLOCATE, .size = 2 },
	{ "aligned_alloc", ENTRY_ALLOCATE, .size = 2 },
	{ "posix_memalign", ENTRY_ALLOCATE_INTO, .pointer = 1, .size = 3 },
	{ "valloc", ENTRY_ALLOCATE, .size = 1 },
	{ "pvalloc", ENTRY_ALLOCATE, .size = 1 },
};

struct search {
	struct span found[ARRAY_SIZE(entries)];
	bool is_glibc;
};

static void note_symbol(void *context, const struct symbol *symbol)
{
	struct search *search = context;

	if (!strcmp(symbol->name, "gnu_get_libc_version") || !strcmp(symbol->name, "_int_malloc"))
		search->is_glibc = true;
	for (size_t i = 0; i < ARRAY_SIZE(entries) && symbol->type == STT_FUNC; i++)
		if (!strcmp(symbol->name, entries[i].name))
			search->found[i] =
				(struct span){ symbol->address, symbol->address + symbol->size };
}

static void add_entry(struct allocator_probes *probes, const struct code_reader *code,
		      struct span function, const struct entry *entry)
{
	union site_shape shape = { {
		.role = entry->role,
		.size = x86_64_argument(entry->size),
		.count = x86_64_argument(entry->count),
		.pointer = x86_64_argument(entry->pointer),
	} };

	sites_add_entry(&probes->plain, code, function, shape);
	if (!entry->independent ||
	    !sites_add_single_trap(&probes->tuned, code, function, shape.size))
		sites_add_entry(&probes->tuned, code, function, shape);
	probes->code.start = MIN(probes->code.start ?: UINT64_MAX, function.start);
	probes->code.end = MAX(probes->code.end, function.end);
}

void allocator_probes_find(int fd, struct allocator_probes *probes)
{
	SCOPED_ELF Elf *elf = elf_file_open(fd);
	struct search search = { 0 };

	*probes = (struct allocator_probes){ 0 };
	elf_file_symbols(elf, note_symbol, &search);
	if (!search.is_glibc)
		return;

	struct code_reader code = { elf, cfi_open(fd) };

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		if (search.found[i].start)
			add_entry(probes, &code, search.found[i], &entries[i]);
	cfi_close(code.cfi);
	if (probes->plain.count)
		probes->name = "glibc malloc";
}

void allocator_probes_deinit(struct allocator_probes *probes)
{
	free(probes->tuned.all);
	free(probes->plain.all);
}
