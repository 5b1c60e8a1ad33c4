/* Writing the frames under each row of the text report.
 *
 * A stack writer serves one view. It lays each stack out in two columns, function and place,
 * within the terminal's width. It also remembers how earlier stacks looked once folded
 * (text_lines.h), and where two would look the same it says at which frame they differ. */
#pragma once

#include "user/report/report.h"

#define STACK_INDENT "      "

/* Terminal escapes; empty without colour. */
struct emphasis {
	const char *strong, *faint, *warning, *plain;
};

struct emphasis emphasis_for(const struct report_style *style);

/* Writes the stacks of one view. */
struct stack_writer;

/* Unless the style is full, it shortens names and folds frames, down to MAX_LINES. */
struct stack_writer *stack_writer_create(FILE *stream, const struct names *names,
					 const struct report_style *style, size_t max_lines);
void stack_writer_destroy(struct stack_writer *writer);

/* NUMBER is the row's, and HEADING a hash of whatever words in its first line tell it from others.
 * If an earlier row looked the same, it also says where their stacks differ. */
void stack_writer_put(struct stack_writer *writer, const struct trace *trace, size_t number,
		      uint64_t heading);
