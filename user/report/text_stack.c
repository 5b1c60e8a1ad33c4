#include "user/report/text_stack.h"

#include "user/base/text.h"

#include <string.h>

#define MAX_NAME_COLUMN 60
#define MIN_NAME_COLUMN 24
#define MAX_KNOWN_WORDS 4096

static void forget_words(struct stack_writer *writer)
{
	for (size_t word = 0; word < writer->known.table.count; word++) {
		const struct lines *lines = &writer->known.values[word];

		for (size_t i = 0; i < lines->count; i++)
			line_free_text(&lines->all[i]);
		free(lines->all);
	}
	hash_table_clear(&writer->known.table);
}

void stack_writer_deinit(struct stack_writer *writer)
{
	forget_words(writer);
	hash_table_clear(&writer->latest.table);
}

static struct lines lines_of_word(struct stack_writer *writer, uint64_t word)
{
	struct lines *lines = MAP_ADD(&writer->known, word);

	if (lines->count)
		return *lines;
	for (uint32_t i = 0; i < names_find(writer->names, word)->source_count; i++) {
		struct shown_frame frame = frame_at(writer->names, word, i);

		*APPEND(lines->all, lines->count) = line_for(&frame, writer->style->full);
	}
	return *lines;
}

/* They borrow their text until the next call. */
static struct lines lines_of(struct stack_writer *writer, const struct trace *trace)
{
	struct lines lines = { 0 };

	if (writer->known.table.count > MAX_KNOWN_WORDS)
		forget_words(writer);
	for_each_frame(at, trace) {
		struct lines word = lines_of_word(writer, at.frame);

		for (size_t source = 0; source < word.count; source++)
			*APPEND(lines.all, lines.count) = word.all[source];
	}
	return lines;
}

/* There may be millions, and printf would take most of the time. */
static void print_line(const struct stack_writer *writer, const struct line *line, size_t column,
		       bool may_cut, const char *on)
{
	FILE *stream = writer->stream;
	size_t width = text_width(line->name);

	fputs_unlocked(STACK_INDENT, stream);
	fputs_unlocked(on, stream);
	if (may_cut && width > column) {
		struct text_extent kept = text_fit(line->name, column - 1);

		fprintf(stream, "%.*s…", (int)kept.bytes, line->name);
		width = kept.columns + 1;
	} else {
		fputs_unlocked(line->name, stream);
	}
	for (size_t i = MIN(width, column); *line->where && i < column + 2; i++)
		fputc_unlocked(' ', stream);
	fputs_unlocked(line->where, stream);
	fputs_unlocked(*on ? writer->emphasis.plain : "", stream);
	fputc_unlocked('\n', stream);
}

static void print_lines(const struct stack_writer *writer, const struct lines *lines)
{
	const struct report_style *style = writer->style;
	bool may_cut = style->width && !style->full, stressed = false;
	size_t column = 0, where_width = 0;

	for (size_t i = 0; i < lines->count; i++) {
		column = MAX(column, text_width(lines->all[i].name));
		where_width = MAX(where_width, text_width(lines->all[i].where));
	}

	size_t rest = strlen(STACK_INDENT) + 2 + where_width;

	column = MIN(column, may_cut ? MAX(style->width - MIN(rest, style->width), MIN_NAME_COLUMN)
				     : MAX_NAME_COLUMN);
	for (size_t i = 0; i < lines->count; i++) {
		const struct line *line = &lines->all[i];
		const char *on = line->origin == ORIGIN_RUNTIME ? writer->emphasis.faint : "";

		if (line->origin == ORIGIN_PROGRAM && !stressed) {
			on = writer->emphasis.strong;
			stressed = true;
		}
		print_line(writer, line, column, may_cut, on);
	}
}

/* Writes the first frame of TRACE that reads differently in the other, if there is one. */
static bool print_difference(const struct stack_writer *writer, const struct trace *trace,
			     struct written_row other, bool full)
{
	struct frame_cursor ours = { .trace = trace }, theirs = { .trace = other.trace };

	for (struct shown_frame our, their; frames_next(writer->names, &ours, &our);) {
		bool has_theirs = frames_next(writer->names, &theirs, &their);

		if (has_theirs && our.word == their.word && our.source == their.source)
			continue;

		struct line line = line_for(&our, full);
		struct line counterpart = has_theirs ? line_for(&their, full) : (struct line){ 0 };
		bool differs = line.hash != counterpart.hash;

		if (differs)
			fprintf(writer->stream, STACK_INDENT "[differs from #%zu at %s%s%s]\n",
				other.number, line.name, *line.where ? "  " : "", line.where);
		line_free_text(&line);
		line_free_text(&counterpart);
		if (differs)
			return true;
	}
	return false;
}

static void tell_apart(struct stack_writer *writer, struct written_row row, uint64_t look)
{
	struct written_row *latest = MAP_ADD(&writer->latest, look), other = *latest;

	*latest = row;
	/* Two calls on one line, or two instances of a template, differ only in full. */
	if (other.trace && !print_difference(writer, row.trace, other, false) &&
	    !print_difference(writer, row.trace, other, true) &&
	    row.trace->depth < other.trace->depth)
		fprintf(writer->stream,
			STACK_INDENT "[differs from #%zu in having fewer callers]\n", other.number);
}

void stack_writer_put(struct stack_writer *writer, const struct trace *trace, size_t number,
		      uint64_t heading)
{
	const char *cut = trace_cut_reason(trace);
	struct lines lines = lines_of(writer, trace);

	if (!writer->style->full)
		lines_fold(&lines, !cut, writer->max_lines);
	print_lines(writer, &lines);
	if (cut)
		fprintf(writer->stream, STACK_INDENT "%s[cut: %s]%s\n", writer->emphasis.warning,
			cut, writer->emphasis.plain);
	if (!writer->style->full)
		tell_apart(writer, (struct written_row){ trace, number },
			   hash_add(hash_add(lines_look(&lines), trace->end), heading));
	lines_deinit(&lines);
}
