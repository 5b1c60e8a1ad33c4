#include "user/base/threads.h"

#include <errno.h>

struct error *thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *context)
{
	errno = pthread_create(thread, NULL, run, context);
	if (errno)
		return error_from_errno("Raise the limit on processes (ulimit -u).",
					"cannot start a thread");
	pthread_setname_np(*thread, name);
	return NULL;
}
