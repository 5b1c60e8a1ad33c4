#include "user/report/text_stack.h"

#include "user/base/text.h"
#include "user/report/origin.h"

#include <inttypes.h>
#include <string.h>

#define MIN_RUNTIME_RUN 3
#define LONGEST_CYCLE 8
#define OUTERMOST_LINES 2 /* kept when the middle of a long stack goes */
#define MAX_NAME_COLUMN 60
#define MIN_NAME_COLUMN 24

/* A line of the stack: one frame, or several folded. */
struct line {
	char *name, *where;
	enum origin origin;
	size_t frames;
	const struct module_name *stripped; /* the library of a frame that has no name; or NULL */
	size_t vendor_length; /* of a Java name, up to its second dot, as in "org.sqlite."; or 0 */
};

struct lines {
	struct line *all;
	size_t count;
};

struct emphasis emphasis_for(const struct report_style *style)
{
	if (!style->colour)
		return (struct emphasis){ "", "", "", "" };
	return (struct emphasis){ "\033[1m", "\033[2m", "\033[1;33m", "\033[0m" };
}

static char *describe_place(const struct shown_frame *frame, bool full)
{
	const struct module_name *module = frame->module;
	const struct source *source = frame->source;

	if (full && module && source->file)
		return xasprintf("%s:%u  %s+0x%" PRIx64 "%s", source->file, source->line,
				 module->path, frame_offset(frame->word),
				 frame->kind == KIND_INLINE ? "  [inlined]" : "");
	if (full && module)
		return xasprintf("%s+0x%" PRIx64, module->path, frame_offset(frame->word));
	if (source->file)
		return xasprintf(source->line ? "%s:%u" : "%s", path_name(source->file),
				 source->line);
	if (!module)
		return xstrdup(frame_tag(frame->word) == FRAME_GROUP ? "(all stacks that match)"
								     : "generated code");
	return xstrdup(source->function ? path_name(module->path) : "");
}

static size_t vendor_length(const char *name)
{
	const char *first = strchr(name, '.'), *second = first ? strchr(first + 1, '.') : NULL;

	return second ? second + 1 - name : 0;
}

static struct line java_line(const struct shown_frame *frame)
{
	const struct source *source = frame->source;
	const char *format = source->line ? "%s:%u  [java]" : "%s  [java]";

	return (struct line){
		.name = frame_label(frame, true),
		.where = source->file ? xasprintf(format, source->file, source->line)
				      : xstrdup("[java]"),
		.origin = frame_origin(frame),
		.frames = 1,
		.vendor_length = vendor_length(source->function ?: ""),
	};
}

static struct line native_line(const struct shown_frame *frame, bool full)
{
	return (struct line){
		.name = frame_label(frame, full),
		.where = describe_place(frame, full),
		.stripped = frame->source->function ? NULL : frame->module,
		.origin = frame_origin(frame),
		.frames = 1,
	};
}

/* Takes out COUNT lines from FIRST on, and returns how many frames they stood for. */
static size_t remove_lines(struct lines *lines, size_t first, size_t count)
{
	size_t frames = 0;

	for (size_t i = first; i < first + count; i++) {
		frames += lines->all[i].frames;
		free(lines->all[i].name);
		free(lines->all[i].where);
	}
	lines->count -= count;
	if (count)
		memmove(&lines->all[first], &lines->all[first + count],
			(lines->count - first) * sizeof(*lines->all));
	return frames;
}

/* Puts one line, named NAME, in the place of COUNT. Takes over NAME. */
static void fold(struct lines *lines, size_t first, size_t count, char *name)
{
	struct line *line = &lines->all[first];

	line->frames += remove_lines(lines, first + 1, count - 1);
	free(line->name);
	free(line->where);
	line->name = name;
	line->where = xasprintf("(%zu frames)", line->frames);
	line->origin = ORIGIN_RUNTIME;
	line->vendor_length = 0;
}

static size_t runtime_run_at(const struct lines *lines, size_t first)
{
	size_t end = first;

	while (end < lines->count && lines->all[end].origin == ORIGIN_RUNTIME)
		end++;
	return end - first;
}

/* How a program or thread was started is the same for every stack. */
static void drop_start_up(struct lines *lines)
{
	size_t kept = lines->count;

	for (size_t i = 0; i < lines->count; i++)
		if (!strcmp(lines->all[i].name, "main") ||
		    !strcmp(lines->all[i].name, "start_thread"))
			kept = i + 1;
	while (kept && lines->all[kept - 1].origin == ORIGIN_RUNTIME)
		kept--;
	if (kept)
		remove_lines(lines, kept, lines->count - kept);
}

static void fold_runtime(struct lines *lines)
{
	for (size_t i = 0; i < lines->count; i++) {
		size_t run = runtime_run_at(lines, i);

		if (run >= MIN_RUNTIME_RUN && run < lines->count)
			fold(lines, i, run,
			     xasprintf("%s … %s", lines->all[i].name,
				       lines->all[i + run - 1].name));
	}
}

/* In the program itself, offsets may be all that tells two stacks apart, so those stay. */
static void fold_nameless(struct lines *lines)
{
	for (size_t i = 0; i < lines->count; i++) {
		const struct line *first = &lines->all[i];
		size_t run = 0;

		while (first->stripped && i + run < lines->count &&
		       first[run].stripped == first->stripped &&
		       first[run].origin == ORIGIN_LIBRARY)
			run++;
		if (run >= MIN_RUNTIME_RUN)
			fold(lines, i, run, xasprintf("%s …", first->name));
	}
}

static bool same_line(const struct line *left, const struct line *right)
{
	return !strcmp(left->name, right->name) && !strcmp(left->where, right->where);
}

static void fold_recursion(struct lines *lines)
{
	for (size_t i = 0; i < lines->count; i++) {
		for (size_t cycle = 1; cycle <= LONGEST_CYCLE; cycle++) {
			size_t same = 0;

			while (i + cycle + same < lines->count &&
			       same_line(&lines->all[i + same], &lines->all[i + cycle + same]))
				same++;

			size_t repeats = same / cycle;

			if (repeats * cycle < 2)
				continue;
			fold(lines, i + cycle, repeats * cycle,
			     cycle == 1 ? xasprintf("… and %zu more calls of itself", repeats)
					: xasprintf("… and these %zu again, %zu×", cycle, repeats));
			i += cycle;
			break;
		}
	}
}

/* Nothing tells whose Java code is the user's. Keeping the ends of each vendor's run keeps every
 * call from one vendor into another. */
static void fold_java_vendors(struct lines *lines, size_t max_lines)
{
	for (size_t i = 0; i < lines->count && lines->count > max_lines; i++) {
		const struct line *first = &lines->all[i];
		size_t run = 1;

		while (first->vendor_length && i + run < lines->count && first[run].vendor_length &&
		       !strncmp(first->name, first[run].name, first->vendor_length))
			run++;
		if (run > 3)
			fold(lines, i + 1, run - 2, xstrdup("…"));
	}
}

/* Keeps both ends, and the first of the program's own frames with what is around it. */
static void fold_to_fit(struct lines *lines, size_t max_lines)
{
	const size_t last_kept = max_lines - OUTERMOST_LINES - 2, latest_own = max_lines / 2 + 1;
	size_t own = 0;

	while (own < lines->count && lines->all[own].origin != ORIGIN_PROGRAM)
		own++;
	if (lines->count > max_lines && own < lines->count && own > latest_own)
		fold(lines, latest_own - 2, own - latest_own + 1, xstrdup("…"));
	if (lines->count > max_lines)
		fold(lines, last_kept + 1, lines->count - max_lines + 1, xstrdup("…"));
}

static void print_line(FILE *stream, const struct line *line, size_t column, bool may_cut,
		       const char *on, const struct emphasis *emphasis)
{
	size_t width = text_width(line->name);
	bool cut = may_cut && width > column;
	int bytes = (int)(text_at(line->name, cut ? column - 1 : width) - line->name);
	int padding = *line->where ? (int)(column - MIN(width, column)) + 2 : 0;

	fprintf(stream, STACK_INDENT "%s%.*s%s%*s%s%s\n", on, bytes, line->name, cut ? "…" : "",
		padding, "", line->where, *on ? emphasis->plain : "");
}

static void print_lines(FILE *stream, const struct lines *lines, const struct report_style *style)
{
	struct emphasis emphasis = emphasis_for(style);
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
		const char *on = line->origin == ORIGIN_RUNTIME ? emphasis.faint : "";

		if (line->origin == ORIGIN_PROGRAM && !stressed) {
			on = emphasis.strong;
			stressed = true;
		}
		print_line(stream, line, column, may_cut, on, &emphasis);
	}
}

void text_write_stack(FILE *stream, const struct names *names, const struct trace *trace,
		      const struct report_style *style, size_t max_lines)
{
	struct emphasis emphasis = emphasis_for(style);
	const char *cut = trace_cut_reason(trace);
	struct frame_cursor cursor = { .trace = trace };
	struct lines lines = { 0 };

	for (struct shown_frame frame; frames_next(names, &cursor, &frame);)
		*APPEND(lines.all, lines.count) = frame.kind == KIND_JAVA
							  ? java_line(&frame)
							  : native_line(&frame, style->full);
	if (!style->full) {
		if (!cut)
			drop_start_up(&lines);
		fold_runtime(&lines);
		fold_nameless(&lines);
		fold_recursion(&lines);
		fold_java_vendors(&lines, max_lines);
		fold_to_fit(&lines, max_lines);
	}
	print_lines(stream, &lines, style);
	if (cut)
		fprintf(stream, STACK_INDENT "%s[cut: %s]%s\n", emphasis.warning, cut,
			emphasis.plain);
	remove_lines(&lines, 0, lines.count);
	free(lines.all);
}
