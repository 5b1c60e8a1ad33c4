#include "user/cli/event_log.h"

#include "user/base/threads.h"

#include <fcntl.h>
#include <inttypes.h>

#define EVENTS_PER_WRITE 64

struct logged {
	struct heap_event event;
	uint64_t left_out_before;
};

struct event_log {
	int pipe[2];
	pthread_t thread;
	bool started;
	uint64_t left_out;
};

struct error *event_log_create(struct event_log **out)
{
	struct event_log log = { 0 };

	if (pipe2(log.pipe, O_CLOEXEC))
		return error_from_errno(FILE_LIMIT_REMEDY, "cannot make a pipe");
	fcntl(log.pipe[1], F_SETFL, O_NONBLOCK);
	fcntl(log.pipe[1], F_SETPIPE_SZ, MIB);
	*out = xmemdup(&log, sizeof(log), sizeof(log));
	return NULL;
}

static void say_left_out(FILE *stream, uint64_t count)
{
	if (count)
		fprintf(stream, "allocbpf: %" PRIu64 " events left out of this log\n", count);
}

static void print(FILE *stream, const struct logged *logged)
{
	const struct heap_event *event = &logged->event;

	say_left_out(stream, logged->left_out_before);
	if (event->is_release)
		fprintf(stream, "pid %d free 0x%" PRIx64 "\n", event->pid, event->address);
	else
		fprintf(stream, "pid %d alloc 0x%" PRIx64 " size %" PRIu64 "\n", event->pid,
			event->address, event->size);
}

/* Writes to a pipe are whole, so reads are of whole events. */
static void *run(void *context)
{
	const struct event_log *log = context;
	SCOPED_FILE FILE *stream = fdopen(dup(STDERR_FILENO), "w");
	struct logged batch[EVENTS_PER_WRITE];
	ssize_t bytes;

	while (stream && (bytes = read(log->pipe[0], batch, sizeof(batch))) > 0) {
		for (size_t i = 0; i < bytes / sizeof(*batch); i++)
			print(stream, &batch[i]);
		fflush(stream);
	}
	return NULL;
}

struct error *event_log_start(struct event_log *log)
{
	struct error *error = thread_start(&log->thread, "allocbpf-log", run, log);

	log->started = !error;
	return error;
}

void event_log_destroy(struct event_log *log)
{
	if (!log)
		return;
	close(log->pipe[1]);
	if (log->started)
		pthread_join(log->thread, NULL);
	say_left_out(stderr, log->left_out);
	close(log->pipe[0]);
	free(log);
}

void event_log_add(void *context, const struct heap_event *event)
{
	struct event_log *log = context;
	struct logged logged = { *event, log->left_out };

	log->left_out = write(log->pipe[1], &logged, sizeof(logged)) < 0 ? log->left_out + 1 : 0;
}
