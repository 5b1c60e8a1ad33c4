/* Folded stacks, as flamegraph.pl reads them: "root;…;leaf value", and in a comparison two values.
 *
 * Rows that differ only in what a line cannot show, such as threads and line numbers, are one line.
 * flamegraph.pl would add up the widths of equal lines, but not their differences. */
#include "user/base/hash_table.h"
#include "user/report/frames.h"
#include "user/report/remarks.h"
#include "user/report/report.h"

#include <inttypes.h>
#include <string.h>

/* A word of a trace as it is written: a function, and those that were inlined into it. */
struct piece {
	char *text;
	uint64_t hash;
};

struct line {
	const struct trace *trace;
	uint64_t before, after;
};

struct writer {
	FILE *stream;
	const struct snapshot *snapshot;
	enum sort_key sort;
	bool full;
	HASH_MAP(struct piece) pieces; /* by word */
};

/* The format has no escapes. A space before a last number would make that number the value. */
static char *escaped(const char *label)
{
	char *copy = xmalloc(strlen(label) * strlen("\\x00") + 1), *out = copy;
	const char *tail = label + strlen(label);

	while (tail > label && strchr("0123456789. ", tail[-1]))
		tail--;
	for (; *label; label++) {
		if (*label == ';' || (*label == ' ' && label >= tail))
			out = stpcpy(out, *label == ';' ? "\\x3b" : "\\x20");
		else
			*out++ = *label;
	}
	*out = '\0';
	return copy;
}

static struct piece make_piece(const struct writer *writer, uint64_t word)
{
	const struct names *names = writer->snapshot->names;
	char *text = NULL;

	for (uint32_t i = names_find(names, word)->source_count; i--;) {
		struct shown_frame frame = frame_at(names, word, i);
		SCOPED char *label = frame_label(&frame, writer->full), *safe = escaped(label);
		const char *mark = frame.kind == KIND_INLINE ? "_[i]" : "";

		text = reconcat(text, text ?: "", text ? ";" : "", safe,
				frame.runtime ? frame.runtime->folded_mark : mark, NULL);
	}
	return (struct piece){ text, hash_add_text(0, text ?: "") };
}

static struct piece piece_of(struct writer *writer, uint64_t word)
{
	return *MAP_FIND_OR_PUT(&writer->pieces, word, make_piece(writer, word));
}

static uint64_t line_key(struct writer *writer, const struct trace *trace)
{
	uint64_t key = hash_add_text(0, root_label(trace) ?: "");

	for_each_frame(at, trace)
		key = hash_add(key, piece_of(writer, at.frame).hash);
	return key;
}

static void write_line(struct writer *writer, const char *process, const struct line *line)
{
	const char *root = root_label(line->trace);
	FILE *stream = writer->stream;
	uint64_t frames[MAX_FRAMES];

	trace_unpack(line->trace, frames);
	if (process)
		fprintf(stream, "%s;", process);
	fputs(root ?: "", stream);
	for (size_t i = line->trace ? line->trace->depth : 0; i--;) {
		if (root || i + 1 < line->trace->depth)
			fputc_unlocked(';', stream);
		fputs_unlocked(piece_of(writer, frames[i]).text, stream);
	}
	if (writer->snapshot->is_comparison)
		fprintf(stream, " %" PRIu64, line->before);
	fprintf(stream, " %" PRIu64 "\n", line->after);
}

static void write_view(struct writer *writer, const struct selected_view *view, const char *process)
{
	HASH_MAP(struct line) lines = { 0 };

	for_each_selected_row(row, view) {
		uint64_t before = row_value_before(row, writer->sort);
		uint64_t after = row_value_after(row, writer->sort);

		if (!before && !after)
			continue;

		struct line *line = MAP_ADD(&lines, line_key(writer, row->trace));

		*line = (struct line){ row->trace, line->before + before, line->after + after };
	}
	for (size_t i = 0; i < lines.table.count && !ferror(writer->stream); i++)
		write_line(writer, process, &lines.values[i]);
	hash_table_clear(&lines.table);
}

void folded_write(FILE *stream, const struct selection *selection, const struct report_style *style)
{
	struct writer writer = { stream, selection->snapshot, selection->sort,
				 .full = style->full };
	enum view_kind view = selection_main_view(selection);

	for_each_selected_image(selected, selection) {
		SCOPED char *name = remark_process(selected->image), *process = escaped(name);

		write_view(&writer, &selected->views[view],
			   selection->image_count > 1 ? process : NULL);
	}
	for (size_t i = 0; i < writer.pieces.table.count; i++)
		free(writer.pieces.values[i].text);
	hash_table_clear(&writer.pieces.table);
}
