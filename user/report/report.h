/* The formats that a snapshot can be written in. */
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
