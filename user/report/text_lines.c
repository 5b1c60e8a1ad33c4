#include "user/report/text_lines.h"

#include "user/base/hash.h"
#include "user/base/text.h"

#include <inttypes.h>
#include <string.h>

#define MIN_RUNTIME_RUN 3
#define LONGEST_CYCLE 8
#define OUTERMOST_LINES 2 /* kept when the middle of a long stack goes */

static char *describe_place(const struct shown_frame *frame, bool full)
{
	const struct module_name *module = frame->module;
	const struct source *source = frame->source;

	if (frame->runtime && source->file && source->line)
		return xasprintf("%s:%u  [%s]", source->file, source->line,
				 frame->runtime->frame_key);
	if (frame->runtime)
		return xasprintf("%s%s[%s]", source->file ?: "", source->file ? "  " : "",
				 frame->runtime->frame_key);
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
		return xstrdup(frame_tag(frame->word) == FRAME_GROUP ? "(stacks that match)"
								     : "generated code");
	return xstrdup(source->function ? path_name(module->path) : "");
}

static size_t vendor_length(const char *name)
{
	const char *first = strchr(name, '.'), *second = first ? strchr(first + 1, '.') : NULL;

	return second ? second + 1 - name : 0;
}

static uint64_t hash_of(const struct line *line)
{
	return hash_add_text(hash_word(hash_add_text(0, line->name)), line->where);
}

struct line line_for(const struct shown_frame *frame, bool full)
{
	const struct source *source = frame->source;
	bool has_vendor = frame->runtime && frame->runtime->names_have_vendors;
	struct line line = {
		.name = frame_label(frame, full),
		.where = describe_place(frame, full),
		.origin = frame_origin(frame),
		.is_start = frame_is_start(frame),
		.is_loader = frame->module && starts_with(path_name(frame->module->path), "ld-"),
		.frames = 1,
		.stripped = source->function ? NULL : frame->module,
		.vendor_length = has_vendor ? vendor_length(source->function ?: "") : 0,
	};

	line.hash = hash_of(&line);
	return line;
}

void line_free_text(const struct line *line)
{
	free(line->name);
	free(line->where);
}

/* Takes out COUNT lines from FIRST on, and returns how many frames they stood for. */
static size_t remove_lines(struct lines *lines, size_t first, size_t count)
{
	size_t frames = 0;

	for (size_t i = first; i < first + count; i++) {
		frames += lines->all[i].frames;
		if (lines->all[i].is_folded)
			line_free_text(&lines->all[i]);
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
	if (line->is_folded)
		line_free_text(line);
	line->name = name;
	line->where = xasprintf("(%zu frames)", line->frames);
	line->hash = hash_of(line);
	line->origin = ORIGIN_RUNTIME;
	line->is_folded = true;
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
	size_t start = lines->count;

	for (size_t i = 0; i < lines->count; i++)
		if (lines->all[i].is_start)
			start = i + 1;

	/* In Rust, the function called main is the compiler's. */
	size_t kept = start -
		      (start > 1 && starts_with(lines->all[start - 2].name, "std::rt::lang_start"));

	while (kept && lines->all[kept - 1].origin == ORIGIN_RUNTIME)
		kept--;
	kept = kept ?: start;
	remove_lines(lines, kept, lines->count - kept);
}

static void fold_runtime(struct lines *lines)
{
	for (size_t i = 0; i < lines->count; i++) {
		size_t run = runtime_run_at(lines, i);

		if (run >= MIN_RUNTIME_RUN)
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

static void fold_recursion(struct lines *lines)
{
	for (size_t i = 0; i < lines->count; i++) {
		for (size_t cycle = 1; cycle <= LONGEST_CYCLE; cycle++) {
			size_t same = 0;

			while (i + cycle + same < lines->count &&
			       lines->all[i + same].hash == lines->all[i + cycle + same].hash)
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

/* Nothing tells which vendor's code is the user's. Keeping the ends of each vendor's run keeps
 * every call from one vendor into another. */
static void fold_vendors(struct lines *lines, size_t max_lines)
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

void lines_fold(struct lines *lines, bool is_whole, size_t max_lines)
{
	if (is_whole)
		drop_start_up(lines);
	/* A runtime's own thread has nothing else to show. How a program was loaded is no news. */
	if (runtime_run_at(lines, 0) < lines->count ||
	    (lines->count && lines->all[lines->count - 1].is_loader))
		fold_runtime(lines);
	fold_nameless(lines);
	fold_recursion(lines);
	fold_vendors(lines, max_lines);
	fold_to_fit(lines, max_lines);
}

uint64_t lines_look(const struct lines *lines)
{
	uint64_t look = 0;

	for (size_t i = 0; i < lines->count; i++)
		look = lines->all[i].is_folded ? hash_add_text(look, lines->all[i].name)
					       : hash_add(look, lines->all[i].hash);
	return look;
}

void lines_deinit(struct lines *lines)
{
	remove_lines(lines, 0, lines->count);
	free(lines->all);
}
