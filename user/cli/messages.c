#include "user/cli/messages.h"

#include "user/base/memory.h"
#include "user/base/text.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>

#define MAX_WAITING_BYTES (64 * KIB)

/* Like the stream itself, there is one for the process. */
static char *waiting;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void write_waiting(void)
{
	if (waiting)
		fputs(waiting, stderr);
	free(waiting);
	waiting = NULL;
}

void message_say(const char *verb, const char *text)
{
	pthread_mutex_lock(&lock);
	if (!waiting || strlen(waiting) < MAX_WAITING_BYTES)
		waiting = reconcat(waiting, waiting ?: "", "allocbpf: ", verb, *verb ? " " : "",
				   text, "\n", NULL);
	if (poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, 0) > 0)
		write_waiting();
	pthread_mutex_unlock(&lock);
}

void message_warn(struct error *error)
{
	SCOPED char *cause = text_printable(error->cause), *remedy = text_printable(error->remedy);
	SCOPED char *both = xasprintf("%s\n          %s", cause, remedy);

	message_say("", both);
	error_destroy(error);
}

int message_fail(struct error *error)
{
	int status = !error ? EXIT_SUCCESS : error->wrong_usage ? EXIT_USAGE : EXIT_FAILURE;

	write_waiting();
	if (error)
		message_warn(error);
	write_waiting();
	return status;
}
