#include "user/cli/outputs.h"

#include "user/base/messages.h"
#include "user/base/replace.h"
#include "user/base/temp_output.h"
#include "user/saved/saved.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

struct writing {
	const struct format *format;
	const struct selection *selection;
	struct report_style style;
};

struct error *outputs_check(const struct options *options)
{
	struct error *error = NULL;

	if (options->format->traits & FORMAT_BINARY && isatty(STDOUT_FILENO))
		return error_remedy(
			error_usage("", "--format %s is not for a terminal", options->format->name),
			"Redirect the output, or write -w FILE%s.", options->format->ending);
	for (size_t i = 0; i < options->file_count; i++)
		error = error ?: file_check_replaceable(options->files[i].path);
	return error;
}

static void write_format(FILE *stream, const void *context)
{
	const struct writing *writing = context;

	writing->format->write(stream, writing->selection, &writing->style);
}

struct error *outputs_write_files(const struct options *options, struct selection *selection)
{
	const struct output_file *files = options->files;
	struct error *error = NULL;

	/* A saved profile has everything, so that any view can be had from it later. */
	for (size_t i = 0; i < options->file_count; i++)
		if (!files[i].format)
			error = error_first(error, saved_write_file(files[i].path, selection));

	size_t note = selection->note_count;

	/* What went wrong in selecting is said here too, as folded stacks have no place for notes.
	 */
	criteria_apply(&options->criteria, selection);
	while (note < selection->note_count)
		message_say("%s", selection->notes[note++]);
	for (size_t i = 0; i < options->file_count; i++) {
		struct writing writing = { files[i].format, selection, options->style };

		if (files[i].format)
			error = error_first(error,
					    file_replace(files[i].path, write_format, &writing));
	}
	return error;
}

void outputs_keep_top(const struct options *options, struct selection *selection)
{
	selection_keep_top(selection, options->top,
			   options->format->traits & FORMAT_WHOLE || options->style.tree);
}

/* For each report, as the window may have been resized. */
static struct report_style style_for_output(const struct options *options)
{
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
	struct report_style style = options->style;
	struct winsize window;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &window)) {
		style.width = window.ws_col;
		style.colour =
			!(no_colour && *no_colour) && !(terminal && !strcmp(terminal, "dumb"));
	}
	return style;
}

static struct error *print_failure(void)
{
	errno = errno ?: EIO;
	return error_from_errno("Free some space, or send the output elsewhere.",
				"cannot write the report");
}

struct error *outputs_print(const struct options *options, const struct selection *selection)
{
	struct report_style style = style_for_output(options);

	options->format->write(stdout, selection, &style);
	return fflush(stdout) || ferror(stdout) ? print_failure() : NULL;
}

FILE *outputs_write_ahead(const struct options *options, const struct selection *selection)
{
	struct report_style style = style_for_output(options);
	FILE *temp = temp_output_open(-1);

	if (temp)
		options->format->write(temp, selection, &style);
	if (temp_output_finish(temp) >= 0)
		return temp;
	fclose_scoped(&temp);
	return NULL;
}

struct error *outputs_send(FILE **temp, int timeout)
{
	bool is_sent = !*temp || temp_output_send(*temp, STDOUT_FILENO, timeout);

	if (!is_sent && errno == EAGAIN)
		return NULL;

	struct error *error = is_sent ? NULL : print_failure();

	fclose_scoped(temp);
	*temp = NULL;
	return error;
}

struct error *outputs_unless_reader_gone(struct error *error)
{
	if (!error || error->number != EPIPE)
		return error;
	error_destroy(error);
	return NULL;
}
