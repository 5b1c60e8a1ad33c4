#include "user/binary/demangle.h"

#include "user/base/memory.h"
#include "user/base/text.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

struct output {
	char text[MAX_TEXT_BYTES];
	size_t length;
	jmp_buf when_full;
};

typedef int demangler(const char *symbol, int options, demangle_callbackref print, void *context);

/* A symbol can refer back to its own parts, so a short one may stand for terabytes. A jump is the
 * only way to stop a demangler. */
static void print(const char *piece, size_t length, void *context)
{
	struct output *output = context;
	size_t taken = MIN(length, sizeof(output->text) - output->length);

	memcpy(output->text + output->length, piece, taken);
	output->length += taken;
	if (taken < length)
		longjmp(output->when_full, 1);
}

static bool try_with(demangler *demangle_with, const char *symbol, int options,
		     struct output *output)
{
	output->length = 0;
	if (setjmp(output->when_full))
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
	SCOPED char *unversioned = xstrndup(symbol, *symbol ? strcspn(symbol + 1, "@") + 1 : 0);
	struct output output;

	if (is_mangled(symbol) &&
	    (try_with(rust_demangle_callback, unversioned, options, &output) ||
	     try_with(cplus_demangle_v3_callback, unversioned, options, &output)))
		return xmemdup(output.text, output.length, output.length + 1);
	return xstrdup(unversioned);
}

char *demangle(const char *symbol)
{
	return demangle_as(symbol, DMGL_PARAMS | DMGL_ANSI);
}

char *demangle_without_parameters(const char *symbol)
{
	return demangle_as(symbol, DMGL_NO_OPTS);
}
