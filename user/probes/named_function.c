#include "user/probes/named_function.h"

#include "user/base/text.h"
#include "user/binary/demangle.h"

#include <ctype.h>
#include <string.h>

#define MAX_NAMESAKES 64

struct search {
	const char *name;
	char *word; /* any symbol for the name holds this */
	struct code_reader code;
	struct sites *sites;
};

/* The first, as constructors and operators are not spelt out in a symbol. */
static char *first_word(const char *name)
{
	size_t length = 0;

	while (isalnum((unsigned char)name[length]) || name[length] == '_')
		length++;
	return xstrndup(name, starts_with(name, "operator") ? 0 : length);
}

static bool ends_with_scope(const char *whole, const char *name)
{
	size_t outer = strlen(whole) - MIN(strlen(name), strlen(whole));

	return !strcmp(whole + outer, name) && (!outer || whole[outer - 1] == ':');
}

/* Takes template arguments and ABI tags out of NAME. Rust's "<Type<T> as Trait>::method::<U>"
 * becomes "Type::method". */
static char *drop_brackets(char *name)
{
	bool in_type = *name == '<';
	char *out = name;
	int depth = 0;

	for (const char *at = name + in_type; *at; at++) {
		if (in_type && !depth && (*at == '>' || starts_with(at, " as "))) {
			in_type = false;
			depth = 1;
		}
		at += starts_with(at, "::<") ? strlen("::") : 0;
		depth += *at == '<' || *at == '[';
		if (!depth)
			*out++ = *at;
		depth -= depth && ((*at == '>' && at[-1] != '-') || *at == ']');
	}
	*out = '\0';
	return name;
}

static bool is_called(const char *symbol, const char *name)
{
	/* A compiler's specialised copies take calls in the function's place; its pieces do not. */
	const char *suffix = strstr(symbol, ".constprop.") ?: strstr(symbol, ".isra.") ?:
			     strstr(symbol, ".lto_priv.") ?: strstr(symbol, ".llvm.");
	SCOPED char *plain = xstrndup(symbol, suffix ? (size_t)(suffix - symbol) : strlen(symbol));

	if (!strcmp(symbol, name))
		return true;
	if (strstr(symbol, ".cold") || strstr(symbol, ".part."))
		return false;

	SCOPED char *full = demangle(plain), *bare = demangle_without_parameters(plain);

	return ends_with_scope(full, name) || ends_with_scope(bare, name) ||
	       ends_with_scope(drop_brackets(bare), name);
}

static void consider(struct search *search, const struct symbol *symbol)
{
	if (symbol->type == STT_FUNC && search->sites->count < MAX_NAMESAKES &&
	    strstr(symbol->name, search->word) && is_called(symbol->name, search->name) &&
	    elf_file_offset(search->code.elf, symbol->address))
		sites_add_entry(search->sites, &search->code, symbol_span(symbol),
				(union site_shape){ { .role = ENTRY_RELEASE, .kind = SITE_UNIT } });
}

void named_function_sites(const struct module *module, const struct debug_sources *sources,
			  const char *name, struct sites *sites)
{
	SCOPED_ELF Elf *elf = elf_file_open(module->fd);

	if (!elf)
		return;

	SCOPED char *word = first_word(name);
	struct search search = { name, word, { elf, cfi_open(module->fd) }, sites };

	for_each_symbol(each, elf)
		consider(&search, &each.symbol);
	if (!sites->count && !elf_file_section(elf, ".symtab")) {
		struct debug_files files = debug_files_open(module, sources);
		SCOPED_ELF Elf *debug = elf_file_open(files.debug);

		for_each_symbol(each, debug)
			consider(&search, &each.symbol);
		debug_files_close(&files);
	}
	cfi_close(search.code.cfi);
}
