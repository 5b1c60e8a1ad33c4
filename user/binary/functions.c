#include "user/binary/functions.h"

#include "user/base/text.h"
#include "user/binary/demangle.h"

#include <lzma.h>
#include <string.h>

#define MAX_LISTED_NAMES 16

/* Of aliases, the one that a programmer would have called comes first: strdup, not __GI___strdup.
 */
static int by_preference(const void *left_symbol, const void *right_symbol)
{
	const struct symbol *left = left_symbol, *right = right_symbol;

	return COMPARE(left->binding == STB_LOCAL, right->binding == STB_LOCAL) ?:
	       COMPARE(strspn(left->name, "_"), strspn(right->name, "_")) ?:
	       COMPARE(strlen(left->name), strlen(right->name)) ?: strcmp(left->name, right->name);
}

/* Of symbols that overlap, the smallest counts. */
static void consider(struct function *all, const struct lookup *lookup, const struct symbol *symbol)
{
	if (symbol->type != STT_FUNC && symbol->type != STT_GNU_IFUNC && symbol->type != STT_NOTYPE)
		return;
	for (size_t i = lookup_first_from(lookup, symbol->address);
	     i < lookup->count && lookup->addresses[i] - symbol->address < symbol->size; i++) {
		struct function *function = &all[i];

		if (function->count && symbol->size < function->symbols->size)
			function->count = 0;
		if (!function->count || (symbol->size == function->symbols->size &&
					 symbol->address == function->symbols->address))
			*APPEND(function->symbols, function->count) = *symbol;
	}
}

/* MiniDebugInfo is a small ELF file with a symbol table, packed by xz into a section. */
static char *inflate_mini_debug_info(Elf *elf, size_t *size)
{
	struct cursor packed = elf_file_bytes(elf, ".gnu_debugdata");
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = LZMA_OK;
	char *bytes = NULL;

	if (!packed.left || lzma_stream_decoder(&stream, UINT64_MAX, 0) != LZMA_OK)
		return NULL;
	stream.next_in = packed.at;
	stream.avail_in = packed.left;
	while (status == LZMA_OK) {
		stream.avail_out = stream.total_out / 2 + packed.left;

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

/* lld, mold and gold each sign their work. GNU ld does not, and folds nothing. */
static bool linker_folds(Elf *elf)
{
	struct cursor comment = elf_file_bytes(elf, ".comment");

	return cursor_has_text(comment, "LLD ") || cursor_has_text(comment, "mold ") ||
	       elf_file_section(elf, GOLD_NOTE);
}

/* Its name in the source, without the suffix of a clone. */
static char *stem_of(const struct symbol *symbol)
{
	SCOPED char *stem = xstrndup(symbol->name, lookup_stem_length(symbol->name));

	return demangle(stem);
}

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

/* Nothing in a file says whether two symbols are aliases or different functions that were folded,
 * so this goes by their names. It errs towards different functions, as giving both names is never
 * wrong. */
static bool are_distinct(const struct functions *functions, const struct symbol *better,
			 const struct symbol *other)
{
	SCOPED char *name = stem_of(better), *other_name = stem_of(other);
	bool is_reserved = *other->name == '_' && !is_mangled(other->name);
	bool is_prefixed = ends_with(other_name, name + strspn(name, "_"));

	if (!strcmp(name, other_name) || (is_reserved && is_prefixed))
		return false;
	if (functions->linker_folds || (is_mangled(better->name) && is_mangled(other->name)))
		return true;
	/* What is left is the compiler's folding, which keeps off functions that other files see.
	 */
	return other->binding == STB_LOCAL && better->binding != STB_WEAK &&
	       better->type == STT_FUNC && *other->name != '_' && !is_prefixed;
}

/* Static functions of different files may have been folded under one name. */
static bool has_namesakes(const struct function *function, size_t table_count)
{
	for (size_t i = table_count; i < function->count; i++)
		if (function->symbols[i].binding == STB_LOCAL &&
		    function->symbols[i - table_count].binding == STB_LOCAL &&
		    !strcmp(function->symbols[i].name, function->symbols[i - table_count].name))
			return true;
	return false;
}

struct functions functions_read(const struct lookup *lookup)
{
	size_t size = 0;
	struct functions functions = {
		.all = NEW_ARRAY(struct function, lookup->count),
		.count = lookup->count,
		.module = elf_file_open(lookup->module_fd),
		.debug = elf_file_open(lookup->debug_fd),
	};

	if (!functions.debug)
		functions.mini_bytes = inflate_mini_debug_info(functions.module, &size);
	functions.mini = size ? elf_memory(functions.mini_bytes, size) : NULL;
	functions.linker_folds = linker_folds(functions.module) || linker_folds(functions.debug);

	Elf *other = functions.debug ?: functions.mini;
	size_t table_count = 1 + (elf_file_section(functions.module, ".symtab") &&
				  elf_file_section(other, ".symtab"));

	for_each_symbol(at, functions.module)
		consider(functions.all, lookup, &at.symbol);
	for_each_symbol(at, other)
		consider(functions.all, lookup, &at.symbol);
	for (struct function *each = functions.all; each < functions.all + lookup->count; each++) {
		SORT(each->symbols, each->count, by_preference);
		each->is_folded = has_namesakes(each, table_count);
		for (size_t i = 1; !each->is_folded && i < each->count; i++)
			each->is_folded =
				are_distinct(&functions, each->symbols, &each->symbols[i]);
	}
	return functions;
}

void functions_deinit(struct functions *functions)
{
	for (size_t i = 0; i < functions->count; i++)
		free(functions->all[i].symbols);
	for (size_t i = 0; i < functions->unlisted_count; i++)
		free(functions->unlisted_names[i]);
	free(functions->unlisted_names);
	free(functions->all);
	elf_end(functions->module);
	elf_end(functions->debug);
	elf_end(functions->mini);
	free(functions->mini_bytes);
}

/* gcc gives a C++ function with internal linkage only its plain name, without its scopes. */
struct symbol_keys symbol_keys(const struct symbol *symbol)
{
	SCOPED char *qualified = demangle_without_parameters(symbol->name);
	const char *plain = qualified;
	int depth = 0;

	for (const char *at = qualified; *at; at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (!depth && starts_with(at, "::"))
			plain = at + 2;
	}
	return (struct symbol_keys){ lookup_key(symbol->name), lookup_key(plain) };
}

/* The names of the folded functions that have KEY, or with a KEY of 0 of all. NULL if there are
 * none. */
static char *list_names(const struct functions *functions, const struct function *function,
			uint64_t key)
{
	const struct symbol *listed[MAX_LISTED_NAMES];
	size_t count = 0;
	char *names = NULL;

	for (const struct symbol *each = function->symbols;
	     each != function->symbols + function->count && (!count || function->is_folded);
	     each++) {
		bool is_new = !key || has_key(symbol_keys(each), key);

		for (size_t i = 0; is_new && i < count; i++)
			is_new = are_distinct(functions, listed[i], each);
		if (!is_new)
			continue;

		SCOPED char *name = demangle(each->name);

		if (count == MAX_LISTED_NAMES ||
		    (count && strlen(names) + strlen(name) > MAX_TEXT_BYTES - 32))
			return reconcat(names, names, FOLDED_SEPARATOR "others", NULL);
		listed[count++] = each;
		names = names ? reconcat(names, names, FOLDED_SEPARATOR, name, NULL)
			      : xstrdup(name);
	}
	return names;
}

void functions_answer(const struct lookup *lookup, const struct functions *functions, size_t index)
{
	const struct function *function = &functions->all[index];
	SCOPED char *names = list_names(functions, function, lookup_callee_key(lookup, index))
				     ?: list_names(functions, function, 0);

	lookup->answer(lookup->context, index, &(struct source){ .function = names }, 1);
}

void lookup_functions(const struct lookup *lookup)
{
	SCOPED_FUNCTIONS struct functions functions = functions_read(lookup);

	for (size_t i = 0; i < lookup->count; i++)
		if (functions.all[i].count)
			functions_answer(lookup, &functions, i);
}
