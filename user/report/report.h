/* The table of formats that a report can be written in.
 *
 * Each format is one function that writes a selection, the rows to show (profile/selection.h), to a
 * stream. It reads nothing but that selection and its snapshot, so a live trace and its saved
 * profile give the same report. It streams its output, so that its memory does not grow with the
 * size of the report, and leaves errors in the stream for its caller to find. Saved profiles are
 * not in this table, as they hold everything and not what was selected: see saved/saved.h. */
#pragma once

#include "user/profile/selection.h"

#include <stdio.h>

struct report_style {
	bool full;	  /* fold and shorten nothing */
	bool tree;	  /* show a call tree in place of a list of stacks */
	double threshold; /* the fraction of the total below which a tree's branches are left out */
	bool colour;
	unsigned width; /* in terminal columns; 0 for no limit */
};

enum format_traits {
	/* The format is read by programs that add the rows up. So it gets all rows and not only the
	 * top ones, and its output holds only one report. */
	FORMAT_WHOLE = 1 << 0,
	FORMAT_BINARY = 1 << 1,
	FORMAT_COMPARES = 1 << 2, /* the format can show a comparison of two profiles */
};

typedef void format_writer(FILE *stream, const struct selection *selection,
			   const struct report_style *style);

struct format {
	const char *name;
	const char *ending; /* the file name extension that selects this format */
	/* The selection must be ranked and have its frames named. The caller checks the stream for
	 * errors. */
	format_writer *write;
	unsigned traits; /* enum format_traits */
};

/* All formats. The first is the default, and the table ends with a row whose name is NULL. */
extern const struct format formats[];

format_writer text_write, json_write, folded_write, pprof_write, massif_write, html_write;
