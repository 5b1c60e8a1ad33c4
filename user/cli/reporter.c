#include "user/cli/reporter.h"

#include "user/base/threads.h"
#include "user/cli/messages.h"
#include "user/cli/outputs.h"

#include <errno.h>
#include <sys/eventfd.h>

struct reporter {
	struct tracer *tracer;
	const struct options *options;
	pthread_t thread;
	int requests, ended; /* eventfds */
	_Atomic enum report_kind wanted;
	uint64_t last_taken;
	struct error *print_error;
	struct error *file_error; /* of the final report */
	bool files_failing;
};

/* An image that has ended is in the next report, and in the final one. */
static bool is_news(const struct image_snapshot *image, const void *since)
{
	return !image->facts.ended || image->facts.ended >= *(const uint64_t *)since;
}

/* The disk may have room again by the next report, so tracing goes on. */
static void write_files(struct reporter *reporter, struct snapshot *snapshot)
{
	struct error *error = outputs_write_files(reporter->options, snapshot);
	bool was_failing = reporter->files_failing;

	reporter->files_failing = error;
	if (snapshot->final)
		reporter->file_error = error;
	else if (error && !was_failing)
		message_warn(error);
	else
		error_destroy(error);
}

static void report(struct reporter *reporter, bool final)
{
	const struct options *options = reporter->options;
	bool prints =
		!reporter->print_error && (final || !(options->format->traits & FORMAT_WHOLE));
	uint64_t since = final ? 0 : reporter->last_taken;

	if (!prints && !options->file_count)
		return;

	struct snapshot *snapshot =
		tracer_snapshot(reporter->tracer, final,
				(struct scope){ .ended_since = options->file_count ? 0 : since });

	reporter->last_taken = snapshot->taken;
	if (outputs_need_all_names(options))
		tracer_name(reporter->tracer, snapshot);
	write_files(reporter, snapshot);
	snapshot_keep_images(snapshot, is_news, &since);
	outputs_keep_top(options, snapshot);
	if (!outputs_need_all_names(options))
		tracer_name(reporter->tracer, snapshot);
	if (prints)
		reporter->print_error = outputs_print(options, snapshot);
	tracer_release(reporter->tracer, snapshot);
}

static void *run(void *context)
{
	struct reporter *reporter = context;
	enum report_kind kind = REPORT_PERIODIC;

	while (kind == REPORT_PERIODIC &&
	       (!reporter->print_error || reporter->options->file_count)) {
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

	struct error *error = reporter->print_error;

	if (error && error->number == EPIPE) {
		error_destroy(error);
		error = NULL;
	}
	error = error_first(reporter->file_error, error);
	destroy(reporter);
	return error;
}
