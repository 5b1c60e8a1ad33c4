#include "user/daemon/log.h"

#include "user/base/memory.h"
#include "user/base/text.h"

#include <stdarg.h>

void log_line(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	SCOPED char *text = xvasprintf(format, arguments);
	va_end(arguments);

	SCOPED char *printable = text_printable(text);

	message_say(printable);
}

char *log_subject(int pid, const char *name, const char *service)
{
	return *service ? xasprintf("pid %d %s (%s)", pid, name, service)
			: xasprintf("pid %d %s", pid, name);
}
