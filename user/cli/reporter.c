#include "user/cli/reporter.h"

#include "user/base/threads.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

struct reporter {
	struct tracer *tracer;
	const struct options *options;
	pthread_t thread;
	int requests, ended; /* eventfds */
	_Atomic enum report_kind wanted;
	int write_error;
};

/* For each report, as the window may have been resized. */
static struct report_style style_for(const struct options *options)
{
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
	struct report_style style = { .full = options->full };
	struct winsize window;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &window)) {
		style.width = window.ws_col;
		style.colour =
			!(no_colour && *no_colour) && !(terminal && !strcmp(terminal, "dumb"));
	}
	return style;
}

static void report(struct reporter *reporter, bool final)
{
	const struct options *options = reporter->options;
	struct snapshot *snapshot = tracer_snapshot(
		reporter->tracer, final,
		&(struct selection){ options->sort, options->top, options->thread });
	struct report_style style = style_for(options);

	options->format->write(stdout, snapshot, &style);
	if (fflush(stdout) || ferror(stdout))
		reporter->write_error = errno ?: EIO;
	snapshot_destroy(snapshot);
}

static void *run(void *context)
{
	struct reporter *reporter = context;
	enum report_kind kind = REPORT_PERIODIC;

	while (kind == REPORT_PERIODIC && !reporter->write_error) {
		eventfd_t count;

		if (eventfd_read(reporter->requests, &count))
			continue;
		kind = atomic_load(&reporter->wanted);
		if (kind != REPORT_NONE)
			report(reporter, kind == REPORT_FINAL);
	}
	eventfd_write(reporter->ended, 1);
	return NULL;
}

static void destroy(struct reporter *reporter)
{
	close_scoped(&reporter->requests);
	close_scoped(&reporter->ended);
	free(reporter);
}

struct error *reporter_start(struct tracer *tracer, const struct options *options,
			     struct reporter **out)
{
	struct reporter *reporter = NEW(struct reporter);

	reporter->tracer = tracer;
	reporter->options = options;
	reporter->requests = eventfd(0, EFD_CLOEXEC);
	reporter->ended = eventfd(0, EFD_CLOEXEC);

	struct error *error =
		reporter->requests < 0 || reporter->ended < 0
			? error_from_errno("Raise the limit on open files (ulimit -n).",
					   "cannot make an eventfd")
			: thread_start(&reporter->thread, "allocbpf-report", run, reporter);

	if (error)
		destroy(reporter);
	else
		*out = reporter;
	return error;
}

void reporter_request(struct reporter *reporter, enum report_kind kind)
{
	atomic_store(&reporter->wanted, kind);
	eventfd_write(reporter->requests, 1);
}

int reporter_fd(const struct reporter *reporter)
{
	return reporter->ended;
}

struct error *reporter_finish(struct reporter *reporter)
{
	pthread_join(reporter->thread, NULL);

	int number = reporter->write_error;

	destroy(reporter);
	if (!number || number == EPIPE)
		return NULL;
	errno = number;
	return error_from_errno("Free some space, or send the output elsewhere.",
				"cannot write the report");
}
