#include "user/base/error.h"

#include "user/base/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

struct error *error_create(enum error_kind kind, const char *remedy, const char *cause, ...)
{
	const int number = kind == ERROR_OF_SYSTEM ? errno : 0;
	struct error *error = NEW(struct error);
	va_list arguments;

	va_start(arguments, cause);
	*error = (struct error){ xvasprintf(cause, arguments), xstrdup(remedy), number,
				 kind == ERROR_OF_USAGE };
	va_end(arguments);
	if (kind == ERROR_OF_SYSTEM)
		error->cause = reconcat(error->cause, error->cause, ": ", strerror(number), NULL);
	return error;
}

struct error *error_remedy(struct error *error, const char *remedy, ...)
{
	va_list arguments;

	free(error->remedy);
	va_start(arguments, remedy);
	error->remedy = xvasprintf(remedy, arguments);
	va_end(arguments);
	return error;
}

struct error *error_first(struct error *first, struct error *second)
{
	if (first)
		error_destroy(second);
	return first ?: second;
}

void error_destroy(struct error *error)
{
	if (!error)
		return;
	free(error->cause);
	free(error->remedy);
	free(error);
}
