/* The lines of one stack in the text report, and folding them down to those worth reading.
 *
 * A stack starts with one line for each frame. Folding drops the start-up code above main, and
 * puts one line in the place of a run of runtime frames, of nameless frames, or of recursion. If
 * that is still too long, the middle goes. The innermost line, the outermost ones and the first
 * of the program's own frames are kept, and a folded line says how many frames it stands for. */
#pragma once

#include "user/report/origin.h"

/* A line shows either one frame, and then borrows its text, or several folded frames, and then owns
 * its text. */
struct line {
	char *name, *where;
	uint64_t hash; /* a hash of `name` and `where` */
	enum origin origin;
	bool is_folded;
	bool is_start;	/* main or a thread's start, whose callers say nothing */
	bool is_loader; /* in the dynamic linker */
	size_t frames;	/* how many frames the line stands for */
	const struct module_name *stripped; /* the library of a frame that has no name; or NULL */
	/* The length of the name's prefix that says who wrote it, such as "org.sqlite."; or 0. */
	size_t vendor_length;
};

/* Innermost first. */
struct lines {
	struct line *all;
	size_t count;
};

/* Returns the line for FRAME, with newly allocated text that the caller frees with
 * line_free_text(). */
struct line line_for(const struct shown_frame *frame, bool full);
void line_free_text(const struct line *line);

/* Folds LINES down to at most MAX_LINES, which must be at least 12. IS_WHOLE says whether the stack
 * is complete. */
void lines_fold(struct lines *lines, bool is_whole, size_t max_lines);

/* A hash that is equal for stacks which look alike to a reader. */
uint64_t lines_look(const struct lines *lines);

void lines_deinit(struct lines *lines);
