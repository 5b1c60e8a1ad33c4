#include "user/base/messages.h"

#include "user/base/memory.h"
#include "user/base/temp_output.h"
#include "user/base/text.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>

#define MAX_WAITING_BYTES (64 * KIB)

/* Like the stream itself, there is one for the process. */
static struct {
	pthread_mutex_t lock;
	char *text;
	size_t left_out; /* messages that came after the text, and found no room */
} waiting = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void write_waiting(int timeout)
{
	while (waiting.text) {
		SCOPED char *text = waiting.text;
		const char *rest =
			text + write_until_stalled(STDERR_FILENO, text, strlen(text), timeout);

		if (*rest && errno == EAGAIN) {
			waiting.text = xstrdup(rest);
			return;
		}
		waiting.text = waiting.left_out ? xasprintf("allocbpf: %zu messages left out, as "
							    "they were not read\n",
							    waiting.left_out)
						: NULL;
		waiting.left_out = 0;
	}
}

static void add_to_waiting(const char *text)
{
	pthread_mutex_lock(&waiting.lock);
	write_waiting(0);
	if (waiting.left_out || (waiting.text && strlen(waiting.text) >= MAX_WAITING_BYTES))
		waiting.left_out++;
	else
		waiting.text =
			reconcat(waiting.text, waiting.text ?: "", "allocbpf: ", text, "\n", NULL);
	write_waiting(0);
	pthread_mutex_unlock(&waiting.lock);
}

void message_say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	SCOPED char *text = xvasprintf(format, arguments), *printable = text_printable(text);
	va_end(arguments);
	add_to_waiting(printable);
}

void message_catch_up(void)
{
	pthread_mutex_lock(&waiting.lock);
	write_waiting(0);
	pthread_mutex_unlock(&waiting.lock);
}

void message_warn(struct error *error)
{
	SCOPED char *cause = text_printable(error->cause), *remedy = text_printable(error->remedy);
	SCOPED char *both = xasprintf("%s\n          %s", cause, remedy);

	add_to_waiting(both);
	error_destroy(error);
}

int message_fail(struct error *error)
{
	int status = !error ? EXIT_SUCCESS : error->wrong_usage ? EXIT_USAGE : EXIT_FAILURE;

	write_waiting(FOR_EVER);
	if (error)
		message_warn(error);
	write_waiting(FOR_EVER);
	return status;
}
