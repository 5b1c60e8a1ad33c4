#include "user/binary/demangle.h"

#include "user/base/hash.h"
#include "user/base/memory.h"
#include "user/base/text.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

struct output {
	char text[MAX_TEXT_BYTES];
	size_t length;
	jmp_buf way_out;
};

/* NULL but in a worker of the symbol helper. */
static struct fatal_symbols *fatal_symbols;

typedef int demangler(const char *symbol, int options, demangle_callbackref print, void *context);

/* A symbol can refer back to its own parts, so a short one may stand for terabytes. A jump is the
 * only way to stop a demangler, which allocates nothing and takes no lock. */
static void print(const char *piece, size_t length, void *context)
{
	struct output *output = context;
	size_t taken = MIN(length, sizeof(output->text) - output->length);

	memcpy(output->text + output->length, piece, taken);
	output->length += taken;
	if (taken < length)
		longjmp(output->way_out, 1);
}

void demangle_allow_long_symbols(struct fatal_symbols *fatal)
{
	fatal_symbols = fatal;
}

static bool try_with(demangler *demangle_with, const char *symbol, int options,
		     struct output *output)
{
	output->length = 0;
	if (setjmp(output->way_out))
		return true;
	return demangle_with(symbol, options, print, output);
}

bool is_mangled(const char *symbol)
{
	return starts_with(symbol, "_Z") || starts_with(symbol, "_R");
}

/* Rust's older symbols are valid C++ too, so Rust comes first. */
static char *demangle_as(const char *symbol, int options)
{
	SCOPED char *plain = xstrndup(symbol, *symbol ? strcspn(symbol + 1, "@") + 1 : 0);
	struct fatal_symbols *fatal = fatal_symbols ?: &(struct fatal_symbols){ 0 };
	uint64_t hash = hash_add_text(0, plain) | 1;
	bool may_try = is_mangled(plain);
	int cplus_options = options;
	struct output output;

	for (size_t i = 0; i < fatal->count; i++)
		may_try &= fatal->hashes[i] != hash;
	if (fatal_symbols && fatal->count < MAX_FATAL_SYMBOLS && strlen(plain) <= MAX_TEXT_BYTES)
		cplus_options |= DMGL_NO_RECURSE_LIMIT;
	fatal->current = hash;

	bool done =
		may_try && (try_with(rust_demangle_callback, plain, options, &output) ||
			    try_with(cplus_demangle_v3_callback, plain, cplus_options, &output));

	fatal->current = 0;
	return done ? xmemdup(output.text, output.length, output.length + 1) : xstrdup(plain);
}

char *demangle(const char *symbol)
{
	return demangle_as(symbol, DMGL_PARAMS | DMGL_ANSI);
}

char *demangle_without_parameters(const char *symbol)
{
	return demangle_as(symbol, DMGL_NO_OPTS);
}
