/* Saved profiles, and all that is done with one that is accepted.
 *
 * An input that begins with the head is a file. Any other is records, which get a head and are
 * compressed here, as no mutation would get past the checksum. */
#include "fuzz.h"

#include "user/base/gzip.h"
#include "user/report/compare.h"
#include "user/report/ranking.h"
#include "user/report/report.h"
#include "user/saved/saved.h"

#include <jansson.h>

static FILE *file_from(const uint8_t *data, size_t size)
{
	FILE *file = fdopen(as_file(data, 0), "w+");

	if (size && *data == (uint8_t)*SAVED_MAGIC) {
		fwrite(data, 1, size, file);
		return file;
	}
	fwrite(&(struct saved_head){ SAVED_MAGIC, SAVED_VERSION }, sizeof(struct saved_head), 1,
	       file);

	SCOPED_FILE FILE *records = gzip_open(file);

	fwrite(data, 1, size, records);
	return file;
}

static struct snapshot *read_back(struct archive *archive, FILE *file)
{
	struct snapshot *snapshot = NULL;

	rewind(file);

	struct error *error = archive_read(archive, file, "input", &snapshot);

	require(!error != !snapshot && (!error || (*error->cause && *error->remedy)));
	error_destroy(error);
	return snapshot;
}

/* jansson holds to RFC 8259: no NaN, no invalid UTF-8, nothing after the value. */
static void check_json(const struct selection *selection, const struct report_style *style)
{
	SCOPED char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	json_write(stream, selection, style);
	fclose(stream);

	json_t *report = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);

	require(report && strchr(text, '\n') == text + size - 1);
	json_decref(report);
}

static void write_formats(const struct snapshot *snapshot, size_t choice)
{
	SCOPED_SELECTION struct selection *selection = selection_create(snapshot_retain(snapshot));
	SCOPED_FILE FILE *sink = fopen("/dev/null", "we");
	struct report_style style = { .full = choice & 1, .tree = choice & 2, .threshold = 0.01 };

	selection_rank(selection, choice % SORT_KEY_COUNT, false);
	selection_keep_top(selection, choice % 3, choice & 4);
	for (const struct format *format = formats; format->name; format++)
		if (!snapshot->is_comparison || format->traits & FORMAT_COMPARES)
			format->write(sink, selection, &style);
	check_json(selection, &style);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct archive *archive = archive_create(16 * MIB);
	SCOPED_FILE FILE *file = file_from(data, size), *copy = fdopen(as_file(data, 0), "w+");
	struct snapshot *snapshot = read_back(archive, file), *again = NULL;

	if (snapshot) {
		struct selection *all = selection_create(snapshot_retain(snapshot));

		saved_write(copy, all);
		selection_destroy(all);
		again = read_back(archive, copy);
		require(again && again->image_count == snapshot->image_count);
		write_formats(snapshot, size);
		snapshot_compare(again, snapshot);
		write_formats(again, size);
	}
	snapshot_release(snapshot);
	snapshot_release(again);
	archive_destroy(archive);
	return 0;
}
