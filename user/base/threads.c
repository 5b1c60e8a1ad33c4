#include "user/base/threads.h"

#include <errno.h>
#include <sys/signalfd.h>

struct error *thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *context)
{
	errno = pthread_create(thread, NULL, run, context);
	if (errno)
		return error_from_errno("Raise the limit on processes (ulimit -u).",
					"cannot start a thread");
	pthread_setname_np(*thread, name);
	return NULL;
}

int signals_catch(const int *numbers, sigset_t *mask_before)
{
	sigset_t signals;

	sigemptyset(&signals);
	for (; *numbers; numbers++)
		sigaddset(&signals, *numbers);
	sigprocmask(SIG_BLOCK, &signals, mask_before);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}
