/* The table of formats that a report can be written in.
 *
 * Each format is one function that writes a selection (profile/selection.h) to a stream. It
 * reads nothing but that selection and its snapshot, so a live trace and its saved profile give
 * the same report. It streams its output, so that its memory does not grow with the size of the
 * report, and leaves errors in the stream for its caller to find. Saved profiles are not in this
 * table, as they hold everything and not what was selected: see saved/saved.h. */
#pragma once

#include "user/profile/selection.h"

#include <stdio.h>

struct report_style {
	bool full; /* fold and shorten nothing */
	bool tree;
	double threshold; /* the share below which a tree's branches are left out */
	bool colour;
	unsigned width; /* 0 for no limit */
};

enum format_traits {
	/* It is for a program that adds the rows up. So it has them all, and only one report. */
	FORMAT_WHOLE = 1 << 0,
	FORMAT_BINARY = 1 << 1,
	FORMAT_COMPARES = 1 << 2, /* it can show a comparison */
};

typedef void format_writer(FILE *stream, const struct selection *selection,
			   const struct report_style *style);

struct format {
	const char *name;
	const char *ending; /* of a file's name */
	/* The selection is ranked and named. Errors stay in the stream. */
	format_writer *write;
	unsigned traits;
};

/* The first is the default. Ends with one that has no name. */
extern const struct format formats[];

format_writer text_write, json_write, folded_write, pprof_write, massif_write, html_write;
