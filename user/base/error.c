#include "user/base/error.h"

#include "user/base/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

__attribute__((format(printf, 2, 0))) static struct error *
create(const char *remedy, const char *cause, va_list arguments)
{
	struct error *error = NEW(struct error);

	error->cause = xvasprintf(cause, arguments);
	error->remedy = xstrdup(remedy);
	return error;
}

struct error *error_new(const char *remedy, const char *cause, ...)
{
	va_list arguments;

	va_start(arguments, cause);
	struct error *error = create(remedy, cause, arguments);
	va_end(arguments);
	return error;
}

struct error *error_usage(const char *remedy, const char *cause, ...)
{
	va_list arguments;

	va_start(arguments, cause);
	struct error *error = create(remedy, cause, arguments);
	va_end(arguments);
	error->wrong_usage = true;
	return error;
}

struct error *error_from_errno(const char *remedy, const char *cause, ...)
{
	int number = errno;
	va_list arguments;

	va_start(arguments, cause);
	struct error *error = create(remedy, cause, arguments);
	va_end(arguments);

	SCOPED char *action = error->cause;

	error->cause = xasprintf("%s: %s", action, strerror(number));
	error->number = number;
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
