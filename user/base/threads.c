#include "user/base/threads.h"

#include "user/base/clock.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct error *thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *context)
{
	errno = pthread_create(thread, NULL, run, context);
	if (errno)
		return error_from_errno("Raise the limit on processes (ulimit -u).",
					"cannot start a thread");
	pthread_setname_np(*thread, name);
	return NULL;
}

struct error *worker_start(struct worker *worker, const char *name, void *(*run)(void *),
			   void *context)
{
	worker->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (worker->wake_fd < 0)
		return error_from_errno(FILE_LIMIT_REMEDY, "cannot make an eventfd");

	struct error *error = thread_start(&worker->thread, name, run, context);

	if (error)
		close(worker->wake_fd);
	return error;
}

void worker_wake(struct worker *worker)
{
	eventfd_write(worker->wake_fd, 1);
}

bool worker_sleep(struct worker *worker, uint64_t due, int output)
{
	struct pollfd waits[] = { { worker->wake_fd, POLLIN, 0 }, { output, POLLOUT, 0 } };

	poll(waits, 2, milliseconds_until(due));
	return !eventfd_read(worker->wake_fd, &(eventfd_t){ 0 });
}

void worker_join(struct worker *worker)
{
	worker_wake(worker);
	pthread_join(worker->thread, NULL);
	close(worker->wake_fd);
}
