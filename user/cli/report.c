#include "user/base/messages.h"
#include "user/cli/commands.h"
#include "user/cli/outputs.h"
#include "user/report/compare.h"
#include "user/saved/saved.h"

#include <signal.h>
#include <string.h>

/* Of --max-memory, what is left for comparing, selecting and writing. */
#define WORKING_SHARE 4

static bool is_wanted(const struct image_snapshot *image, const void *context)
{
	const struct options *options = context;

	return !options->pid_count || CONTAINS(options->pids, options->pid_count, image->facts.pid);
}

static struct error *narrow(const struct options *options, const char *path,
			    struct snapshot *snapshot)
{
	bool has_view = !snapshot->image_count;
	const char *chosen = NULL;
	size_t chosen_count = 0;

	for_each_view(view) {
		chosen = options->views[view] ? view_types[view].key : chosen;
		chosen_count += options->views[view];
		for_each_image(image, snapshot) {
			if (!options->views[view])
				image_drop_view(image, view);
			has_view |= image_has_view(image, view);
		}
	}
	if (!has_view && chosen_count == 1)
		return error_new("Leave --view out.", "%s has no %s view", path, chosen);
	if (options->criteria.sort == SORT_TIME && !snapshot->timed)
		return error_new("Record it with --time.", "%s has no times to sort by", path);
	return NULL;
}

static struct error *open_profile(const struct options *options, struct archive *archive,
				  const char *path, struct snapshot **snapshot)
{
	SCOPED_FILE FILE *file = strcmp(path, "-") ? fopen(path, "re") : fdopen(STDIN_FILENO, "r");

	if (!file)
		return error_from_errno("Name a file that -w FILE.allocbpf has saved.",
					"cannot open %s", path);
	return archive_read(archive, file, path, snapshot) ?: narrow(options, path, *snapshot);
}

static struct error *show(const struct options *options, const struct snapshot *snapshot)
{
	SCOPED_SELECTION struct selection *selection = selection_create(snapshot_retain(snapshot));

	selection_keep_images(selection, is_wanted, options);
	if (options->pid_count && !selection->image_count)
		return error_new("Leave -p out to see those that it has.", "%s has no such process",
				 options->profile);

	struct error *error = outputs_write_files(options, selection);

	outputs_keep_top(options, selection);
	return error_first(error, outputs_unless_reader_gone(outputs_print(options, selection)));
}

int report_run(const struct options *options)
{
	struct archive *archive =
		archive_create(options->max_memory - options->max_memory / WORKING_SHARE);
	struct snapshot *snapshot = NULL, *base = NULL;
	struct error *error =
		outputs_check(options)
			?: open_profile(options, archive, options->profile, &snapshot);

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (!error && options->base)
		error = open_profile(options, archive, options->base, &base);
	if (!error && base)
		snapshot_compare(snapshot, base);
	if (!error && snapshot)
		error = show(options, snapshot);
	snapshot_release(base);
	snapshot_release(snapshot);
	archive_destroy(archive);
	return message_fail(error);
}
