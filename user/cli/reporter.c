#include "user/cli/reporter.h"

#include "user/base/clock.h"
#include "user/base/messages.h"
#include "user/base/temp_output.h"
#include "user/cli/outputs.h"

#include <sys/eventfd.h>

/* An image that has ended is in the next report, and in the final one. */
static bool is_news(const struct image_snapshot *image, const void *since)
{
	return !image->facts.ended || image->facts.ended >= *(const uint64_t *)since;
}

/* The disk may have room again by the next report, so tracing goes on. */
static void write_files(struct reporter *reporter, struct selection *selection)
{
	struct error *error = outputs_write_files(reporter->options, selection);
	bool was_failing = reporter->files_failing;

	reporter->files_failing = error;
	if (selection->snapshot->final)
		reporter->file_error = error;
	else if (error && !was_failing)
		message_warn(error);
	else
		error_destroy(error);
}

/* The files must not wait for the reader, so while more of them are to come a report goes to a
 * temporary file. */
static struct error *print(struct reporter *reporter, const struct selection *selection)
{
	const struct options *options = reporter->options;

	reporter->last_printed = selection->snapshot->taken;
	if (options->file_count && !selection->snapshot->final &&
	    (reporter->unsent = outputs_write_ahead(options, selection)))
		return outputs_send(&reporter->unsent, 0);
	return outputs_send(&reporter->unsent, FOR_EVER) ?: outputs_print(options, selection);
}

static void report(struct reporter *reporter, bool final)
{
	const struct options *options = reporter->options;
	bool prints = !reporter->print_error &&
		      (final || !(reporter->unsent || options->format->traits & FORMAT_WHOLE));
	/* Whether the outputs need the names of all frames, and not only of the top rows. */
	bool needs_all_names = options->file_count || criteria_need_names(&options->criteria);
	uint64_t since = final ? 0 : reporter->last_printed;

	reporter->owes_report = reporter->unsent;
	if (!prints && !options->file_count)
		return;

	SCOPED_SELECTION struct selection *selection = selection_create(
		ingest_snapshot(reporter->ingest, final,
				(struct scope){ .ended_since = options->file_count ? 0 : since }));

	if (needs_all_names)
		ingest_name(reporter->ingest, selection);
	write_files(reporter, selection);
	selection_keep_images(selection, is_news, &since);
	outputs_keep_top(options, selection);
	if (!needs_all_names)
		ingest_name(reporter->ingest, selection);
	if (prints)
		reporter->print_error = print(reporter, selection);
}

/* Meanwhile it sends the rest of a spooled report, as its reader makes room. */
static enum report_kind await_request(struct reporter *reporter)
{
	while (reporter->unsent || !reporter->owes_report) {
		bool is_woken = worker_sleep(&reporter->worker, NEVER,
					     reporter->unsent ? STDOUT_FILENO : -1);

		if (reporter->unsent)
			reporter->print_error = outputs_send(&reporter->unsent, 0);
		if (is_woken)
			return atomic_load(&reporter->wanted);
	}
	return REPORT_PERIODIC;
}

static void *run(void *context)
{
	struct reporter *reporter = context;
	enum report_kind kind = REPORT_PERIODIC;

	while (kind == REPORT_PERIODIC &&
	       (!reporter->print_error || reporter->options->file_count)) {
		kind = await_request(reporter);
		if (kind != REPORT_NONE)
			report(reporter, kind == REPORT_FINAL);
	}
	eventfd_write(reporter->ended, 1);
	return NULL;
}

struct error *reporter_start(struct reporter *reporter)
{
	reporter->ended = eventfd(0, EFD_CLOEXEC);
	if (reporter->ended < 0)
		return error_from_errno(FILE_LIMIT_REMEDY, "cannot make an eventfd");

	struct error *error = worker_start(&reporter->worker, "allocbpf-report", run, reporter);

	if (error)
		close(reporter->ended);
	return error;
}

void reporter_request(struct reporter *reporter, enum report_kind kind)
{
	atomic_store(&reporter->wanted, kind);
	worker_wake(&reporter->worker);
}

struct error *reporter_finish(struct reporter *reporter)
{
	worker_join(&reporter->worker);
	fclose_scoped(&reporter->unsent);
	close(reporter->ended);
	return error_first(reporter->file_error, outputs_unless_reader_gone(reporter->print_error));
}
