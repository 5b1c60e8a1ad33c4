/* Function names from symbol tables. */
#include "user/binary/lookup.h"

#include "user/binary/demangle.h"

#include <lzma.h>
#include <string.h>

struct search {
	const struct lookup *lookup;
	struct symbol *best; /* for each address */
};

/* Of aliases, the one that a programmer would have called: strdup, not __GI___strdup. */
static bool is_better(const struct symbol *new, const struct symbol *old)
{
	int order = COMPARE(new->size, old->size) ?:
		    COMPARE(new->binding == STB_LOCAL, old->binding == STB_LOCAL) ?:
		    COMPARE(strspn(new->name, "_"), strspn(old->name, "_")) ?:
		    COMPARE(strlen(new->name), strlen(old->name));

	return order < 0;
}

static void consider(void *context, const struct symbol *symbol)
{
	struct search *search = context;
	const struct lookup *lookup = search->lookup;

	if (symbol->type != STT_FUNC && symbol->type != STT_GNU_IFUNC && symbol->type != STT_NOTYPE)
		return;
	for (size_t i = lookup_first_from(lookup, symbol->address);
	     i < lookup->count && lookup->addresses[i] - symbol->address < symbol->size; i++)
		if (!search->best[i].name || is_better(symbol, &search->best[i]))
			search->best[i] = *symbol;
}

/* MiniDebugInfo is a small ELF file with a symbol table, packed by xz into a section. */
static char *inflate_mini_debug_info(Elf *elf, size_t *size)
{
	Elf_Scn *section = elf ? elf_file_section(elf, ".gnu_debugdata") : NULL;
	Elf_Data *packed = section ? elf_rawdata(section, NULL) : NULL;
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = LZMA_OK;
	char *bytes = NULL;

	if (!packed || lzma_stream_decoder(&stream, UINT64_MAX, 0) != LZMA_OK)
		return NULL;
	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (status == LZMA_OK) {
		stream.avail_out = stream.total_out / 2 + packed->d_size;

		char *larger = realloc(bytes, stream.total_out + stream.avail_out + 1);

		if (!larger)
			break;
		bytes = larger;
		stream.next_out = (uint8_t *)bytes + stream.total_out;
		status = lzma_code(&stream, LZMA_FINISH);
	}
	*size = status == LZMA_STREAM_END ? stream.total_out : 0;
	lzma_end(&stream);
	return bytes;
}

void lookup_functions(const struct lookup *lookup)
{
	SCOPED struct symbol *best = NEW_ARRAY(struct symbol, lookup->count);
	SCOPED_ELF Elf *module = elf_file_open(lookup->module_fd);
	SCOPED_ELF Elf *debug = elf_file_open(lookup->debug_fd);
	size_t size = 0;
	SCOPED char *inflated = debug ? NULL : inflate_mini_debug_info(module, &size);
	SCOPED_ELF Elf *mini = size ? elf_memory(inflated, size) : NULL;
	struct search search = { lookup, best };

	elf_file_symbols(module, consider, &search);
	elf_file_symbols(debug ?: mini, consider, &search);
	for (size_t i = 0; i < lookup->count; i++) {
		SCOPED char *function = best[i].name ? demangle(best[i].name) : NULL;

		if (function)
			lookup->answer(lookup->context, i, &(struct source){ .function = function },
				       1);
	}
}
