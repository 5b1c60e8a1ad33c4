/* What the files of the text report share.
 *
 * text.c writes the frame of the report: each process's heading, its views and its accuracy. It
 * calls text_rss.c for the lines on RSS, text_rows.c or text_tree.c for a view's stacks, and
 * text_figures.c for single figures, rates and sparklines. All of them take a text_writer, which
 * says where to write and which process is being written. */
#pragma once

#include "user/base/units.h"
#include "user/report/text_stack.h"

/* The state for writing about one image, which is one process from one exec to the next. */
struct text_writer {
	FILE *stream;
	const struct selection *selection;
	const struct snapshot *snapshot;
	const struct report_style *style;
	struct emphasis emphasis;
	const struct image_snapshot *image;
	const struct selected_image *selected; /* the same image, with the rows to show */
};

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* Returns "about " to print before a count that is an estimate, as it is when the VARIANCE of its
 * bytes is above 0. */
static inline const char *about(double variance)
{
	return variance > 0 ? "about " : "";
}

static inline double percent(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

/* Formats VALUE in the unit of the sort key. With IS_CHANGE, the text has a sign. */
struct figure text_amount(const struct text_writer *writer, int64_t value, bool is_change);

/* Like text_amount(), for a row's value, which in a comparison is a change. */
static inline struct figure text_value(const struct text_writer *writer, int64_t value)
{
	return text_amount(writer, value, writer->snapshot->is_comparison);
}

/* Returns the sum of the sort key's figure over all rows of VIEW, shown or not. */
int64_t text_total(const struct text_writer *writer, enum view_kind view);

/* Returns a margin such as " ±3%" if BYTES is an estimate, and otherwise an empty text. */
struct figure text_margin(uint64_t bytes, double variance);

/* Writes the two columns of the pages view: reserved bytes and resident bytes. */
void text_put_sizes(const struct text_writer *writer, uint64_t reserved, uint64_t resident);

/* Writes the rate and the sparkline of a whole view, such as "+4.0 MiB/s ▁▂▃▄▅▆▇█". */
void text_put_history(const struct text_writer *writer, enum view_kind view);

/* Writes the rate and the sparkline of one stack, with its verdict. */
void text_put_trend(const struct text_writer *writer, enum view_kind view, const struct row *row);

/* With --sort growth, writes the line that makes the rows add up to the view's rate. */
void text_put_shrinking(const struct text_writer *writer, enum view_kind view);

/* Writes the lines of --per and --time, for the whole heap if IS_WHOLE, and otherwise for one
 * stack. */
void text_put_work(const struct text_writer *writer, const struct cost *cost, bool is_whole);

/* These write the RSS line and the lines that qualify it, for one profile and for a comparison. */
void text_put_rss(const struct text_writer *writer);
void text_put_rss_comparison(const struct text_writer *writer);

/* These report growth for which no heap stack has the verdict "growing". The first covers blocks
 * older than the trace, and the second any term of the RSS account (profile/account.h). Each
 * returns whether it wrote anything. */
bool text_put_older_growth(const struct text_writer *writer);
bool text_put_rss_growth(const struct text_writer *writer);

/* These write the stacks of a view, as a list or as a call tree. Each returns whether it had
 * anything to show. */
bool text_put_rows(const struct text_writer *writer, enum view_kind view);
bool text_put_tree(const struct text_writer *writer, enum view_kind view);
