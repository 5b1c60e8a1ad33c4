/* What the files of the text report share.
 *
 * text.c writes the frame of the report: each process's heading, its views and its accuracy. It
 * calls text_rss.c for the lines on RSS, text_rows.c or text_tree.c for a view's stacks, and
 * text_figures.c for single figures, rates and sparklines. All of them take a text_writer, which
 * says where to write and which process is being written. */
#pragma once

#include "user/base/units.h"
#include "user/report/text_stack.h"

/* The part of a report that is about one image. */
struct text_writer {
	FILE *stream;
	const struct selection *selection;
	const struct snapshot *snapshot;
	const struct report_style *style;
	struct emphasis emphasis;
	const struct image_snapshot *image;
	const struct selected_image *selected; /* the same, with the rows to show */
};

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* Goes before a count that comes with bytes of this variance. */
static inline const char *about(double variance)
{
	return variance > 0 ? "about " : "";
}

static inline double percent(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

/* So much of what the rows are ranked by, in its unit. A change has a sign. */
struct figure text_amount(const struct text_writer *writer, int64_t value, bool is_change);

/* The same for a row's value, which in a comparison is a change. */
static inline struct figure text_value(const struct text_writer *writer, int64_t value)
{
	return text_amount(writer, value, writer->snapshot->is_comparison);
}

/* The whole view's amount of that. */
int64_t text_total(const struct text_writer *writer, enum view_kind view);

/* " ±3%" for an estimate of BYTES, and else nothing. */
struct figure text_margin(uint64_t bytes, double variance);

/* The two columns of the pages view. */
void text_put_sizes(const struct text_writer *writer, uint64_t reserved, uint64_t resident);

/* "  +4.0 MiB/s  ▁▂▃▄▅▆▇█", for a whole view. */
void text_put_history(const struct text_writer *writer, enum view_kind view);

/* The same for a stack, with its verdict. */
void text_put_trend(const struct text_writer *writer, enum view_kind view, const struct row *row);

/* Under --sort growth, the line that makes the rows add up to the view's rate. */
void text_put_shrinking(const struct text_writer *writer, enum view_kind view);

/* The lines of --per and --time, for a stack or a whole heap. */
void text_put_work(const struct text_writer *writer, const struct cost *cost, bool is_whole);

/* The RSS line and those that qualify it; and the same for a comparison. */
void text_put_rss(const struct text_writer *writer);
void text_put_rss_comparison(const struct text_writer *writer);

/* These say where memory grows that no stack of the heap is called growing for: in blocks older
 * than the trace, or in any term of the account. Each returns whether it had anything to say. */
bool text_put_older_growth(const struct text_writer *writer);
bool text_put_rss_growth(const struct text_writer *writer);

/* Each returns whether it had anything to show. */
bool text_put_rows(const struct text_writer *writer, enum view_kind view);
bool text_put_tree(const struct text_writer *writer, enum view_kind view);
