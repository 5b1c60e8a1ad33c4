/* Writing the frames under each row of the text report.
 *
 * A stack writer serves one view. It lays each stack out in two columns, function and place,
 * within the terminal's width. It also remembers how earlier stacks looked once folded
 * (text_lines.h), and where two would look the same it says at which frame they differ. */
#pragma once

#include "user/base/hash_table.h"
#include "user/report/report.h"
#include "user/report/text_lines.h"

#define STACK_INDENT "      "

/* Terminal escapes; empty without colour. */
struct emphasis {
	const char *strong, *faint, *warning, *plain;
};

struct written_row {
	const struct trace *trace;
	size_t number;
};

/* Writes the stacks of one view. Its tables start as zeros. */
struct stack_writer {
	FILE *stream;
	const struct names *names;
	const struct report_style *style;
	struct emphasis emphasis;
	/* Unless STYLE has `full` set, the writer shortens names, and folds each stack down to
	 * MAX_LINES. */
	size_t max_lines;
	/* Stacks have most of their frames in common, so each word is put into lines once. */
	HASH_MAP(struct lines) known;
	HASH_MAP(struct written_row) latest; /* by the hash of how a stack looks */
};

void stack_writer_deinit(struct stack_writer *writer);

/* Writes the frames of TRACE. NUMBER is the row's number in the report, and HEADING is a hash of
 * the words in the row's first line that tell it from other rows. If an earlier row looked the
 * same, this also says where the two stacks differ. */
void stack_writer_put(struct stack_writer *writer, const struct trace *trace, size_t number,
		      uint64_t heading);
