/* These take the place of libiberty's, which guess the length from the format: they know no %zu,
 * and so read the argument of a later %s from the wrong place. */
#include "user/base/memory.h"

#include <stdarg.h>

char *xvasprintf(const char *format, va_list arguments)
{
	char *text;

	if (vasprintf(&text, format, arguments) < 0)
		xmalloc_failed(0);
	return text;
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);
	va_end(arguments);
	return text;
}
