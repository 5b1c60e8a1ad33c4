#include "user/binary/demangle.h"

#include "user/base/memory.h"
#include "user/base/text.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>

struct output {
	char text[MAX_TEXT_BYTES];
	size_t length;
	jmp_buf way_out;
};

enum { OUTPUT_IS_FULL = 1, STACK_IS_FULL };

/* A signal handler can be given no argument. */
static _Thread_local struct {
	bool is_ready;
	struct output *volatile output; /* while a demangler runs */
} rescue;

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
		longjmp(output->way_out, OUTPUT_IS_FULL);
}

/* A demangler allocates nothing and takes no lock, so it can be left anywhere. */
static void on_fault(int number)
{
	if (rescue.output)
		longjmp(rescue.output->way_out, STACK_IS_FULL);
	signal(number, SIG_DFL);
}

void demangle_allow_long_symbols(void)
{
	const stack_t stack = { .ss_sp = xmalloc(SIGSTKSZ), .ss_size = SIGSTKSZ };
	const struct sigaction action = { .sa_handler = on_fault,
					  .sa_flags = SA_ONSTACK | SA_NODEFER };

	rescue.is_ready = !sigaltstack(&stack, NULL) && !sigaction(SIGSEGV, &action, NULL);
}

static bool try_with(demangler *demangle_with, const char *symbol, int options,
		     struct output *output)
{
	output->length = 0;
	switch (setjmp(output->way_out)) {
	case OUTPUT_IS_FULL:
		return true;
	case STACK_IS_FULL:
		return false;
	default:
		return demangle_with(symbol, options, print, output);
	}
}

bool is_mangled(const char *symbol)
{
	return starts_with(symbol, "_Z") || starts_with(symbol, "_R");
}

/* Rust's older symbols are valid C++ too, so Rust comes first. */
static char *demangle_as(const char *symbol, int options)
{
	SCOPED char *unversioned = xstrndup(symbol, *symbol ? strcspn(symbol + 1, "@") + 1 : 0);
	bool may_be_long = rescue.is_ready && strlen(unversioned) <= MAX_TEXT_BYTES;
	struct output output;

	rescue.output = &output;

	bool done = is_mangled(symbol) &&
		    (try_with(rust_demangle_callback, unversioned, options, &output) ||
		     try_with(cplus_demangle_v3_callback, unversioned,
			      options | (may_be_long ? DMGL_NO_RECURSE_LIMIT : 0), &output));

	rescue.output = NULL;
	return done ? xmemdup(output.text, output.length, output.length + 1) : xstrdup(unversioned);
}

char *demangle(const char *symbol)
{
	return demangle_as(symbol, DMGL_PARAMS | DMGL_ANSI);
}

char *demangle_without_parameters(const char *symbol)
{
	return demangle_as(symbol, DMGL_NO_OPTS);
}
