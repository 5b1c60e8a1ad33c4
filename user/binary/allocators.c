#include "user/binary/allocators.h"

#include "user/base/memory.h"
#include "user/binary/x86_64.h"

#include <string.h>

struct entry {
	const char *name;
	union entry_shape shape;
};

/* reallocarray and libstdc++'s operators are left out: they only call these. */
static const struct entry entries[] = {
	{ "malloc", { { ENTRY_ALLOCATE, .size = 1 } } },
	{ "calloc", { { ENTRY_ALLOCATE, .count = 1, .size = 2 } } },
	{ "realloc", { { ENTRY_REALLOCATE, .pointer = 1, .size = 2 } } },
	{ "free", { { ENTRY_RELEASE, .pointer = 1 } } },
	{ "memalign", { { ENTRY_ALLOCATE, .size = 2 } } },
	{ "aligned_alloc", { { ENTRY_ALLOCATE, .size = 2 } } },
	{ "posix_memalign", { { ENTRY_ALLOCATE_INTO, .pointer = 1, .size = 3 } } },
	{ "valloc", { { ENTRY_ALLOCATE, .size = 1 } } },
	{ "pvalloc", { { ENTRY_ALLOCATE, .size = 1 } } },
};

struct search {
	Elf *elf;
	struct allocator_probes *probes;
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

static void add_site(struct search *search, struct span function, union entry_shape shape)
{
	struct allocator_probes *probes = search->probes;
	size_t length;
	const uint8_t *code = elf_file_code(search->elf, function.start, &length);

	if (!code)
		return;

	size_t into = x86_64_probe_site(code, MIN(length, function.end - function.start), &shape);
	uint64_t file_offset = elf_file_offset(search->elf, function.start) + into;

	for (size_t i = 0; i < probes->site_count; i++)
		if (probes->sites[i].file_offset == file_offset)
			return; /* an alias */
	*APPEND(probes->sites, probes->site_count) = (struct probe_site){ file_offset, shape };
	probes->code.start = MIN(probes->code.start ?: UINT64_MAX, function.start);
	probes->code.end = MAX(probes->code.end, function.end);
}

void allocator_probes_find(Elf *elf, struct allocator_probes *probes)
{
	struct search search = { .elf = elf, .probes = probes };

	*probes = (struct allocator_probes){ 0 };
	elf_file_symbols(elf, note_symbol, &search);
	for (size_t i = 0; i < ARRAY_SIZE(entries) && search.is_glibc; i++)
		add_site(&search, search.found[i], entries[i].shape);
	if (probes->site_count)
		probes->name = "glibc malloc";
}

void allocator_probes_deinit(struct allocator_probes *probes)
{
	free(probes->sites);
}
