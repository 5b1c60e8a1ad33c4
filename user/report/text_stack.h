/* The frames of one stack, in the text report. */
#pragma once

#include "user/report/report.h"

#define STACK_INDENT "      "

/* Terminal escapes; empty without colour. */
struct emphasis {
	const char *strong, *faint, *warning, *plain;
};

struct emphasis emphasis_for(const struct report_style *style);

/* Unless the style is full, shortens names and folds frames, down to MAX_LINES. */
void text_write_stack(FILE *stream, const struct names *names, const struct trace *trace,
		      const struct report_style *style, size_t max_lines);
