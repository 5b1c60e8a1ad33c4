/* --tree, in the text report. A run of frames with one caller each stays in one column. */
#include "user/base/text.h"
#include "user/report/origin.h"
#include "user/report/text_page.h"
#include "user/report/tree.h"

#define FIGURES_WIDTH 18
#define MAX_FORKS 40 /* beyond these, lines are indented no further */

struct drawing {
	const struct page *page;
	int64_t total;
	struct fork {
		size_t depth;
		bool is_last;
	} forks[MAX_FORKS];
	size_t fork_count;
	bool has_drawn;
};

static int64_t value_of(const struct row *row, void *context)
{
	return row_value(row, ((const struct drawing *)context)->page->snapshot->sort);
}

static void write_figures(const struct drawing *drawing, const struct branch *branch)
{
	const struct page *page = drawing->page;

	fprintf(page->stream, " %s%11s%s", page->emphasis.strong,
		page_value(page, branch->value).text, page->emphasis.plain);
	if (page->snapshot->is_comparison)
		fputs("      ", page->stream);
	else
		fprintf(page->stream, " %3.0f%% ",
			percent((double)branch->value, (double)drawing->total));
}

static void write_margin(struct drawing *drawing, const struct branch *branch)
{
	FILE *stream = drawing->page->stream;
	bool forks = !branch->is_only || branch->depth == 1;

	while (drawing->fork_count &&
	       drawing->forks[drawing->fork_count - 1].depth >= branch->depth)
		drawing->fork_count--;
	if (forks)
		write_figures(drawing, branch);
	else
		fprintf(stream, "%*s", FIGURES_WIDTH, "");
	for (size_t i = 0; i < drawing->fork_count; i++)
		fputs(drawing->forks[i].is_last ? "  " : "│ ", stream);
	if (!forks)
		return;
	fputs(branch->is_last ? "└ " : "├ ", stream);
	if (drawing->fork_count < MAX_FORKS)
		drawing->forks[drawing->fork_count++] =
			(struct fork){ branch->depth, branch->is_last };
}

/* Returns whether the frames above it are worth showing. */
static bool write_frame(const struct page *page, const struct shown_frame *frame)
{
	SCOPED char *label = frame_label(frame, page->style->full);
	const struct source *source = frame->source;

	fprintf(page->stream, "%s%s", label, page->emphasis.faint);
	if (source->file)
		fprintf(page->stream, source->line ? "  %s:%u" : "  %s",
			page->style->full ? source->file : path_name(source->file), source->line);
	fprintf(page->stream, "%s%s\n", frame->kind == KIND_JAVA ? "  [java]" : "",
		page->emphasis.plain);
	return page->style->full || !frame_is_start(frame);
}

static bool draw(const struct branch *branch, void *context)
{
	struct drawing *drawing = context;
	const struct page *page = drawing->page;

	if (branch->kind == BRANCH_ROOT)
		return true;
	drawing->has_drawn = true;
	write_margin(drawing, branch);
	if (branch->kind == BRANCH_FRAME)
		return write_frame(page, &branch->frame) && !ferror(page->stream);
	if (branch->kind == BRANCH_SMALL)
		fprintf(page->stream, "%s… %s place%s below %g%%%s\n", page->emphasis.faint,
			format_count(branch->caller_count).text, plural(branch->caller_count),
			100 * page->style->threshold, page->emphasis.plain);
	else if (branch->kind == BRANCH_CUT)
		fprintf(page->stream, "%s" CUT_LABEL "%s\n", page->emphasis.warning,
			page->emphasis.plain);
	else
		fputs(branch->kind == BRANCH_OTHER ? OTHER_LABEL "\n" : NO_CALLER_LABEL "\n",
		      page->stream);
	return false;
}

bool page_write_tree(const struct page *page, enum view_kind kind)
{
	const struct view_snapshot *view = &page->image->views[kind];
	struct drawing drawing = { .page = page, .total = page_total(page, kind) };

	tree_walk(&(struct tree){
		.names = page->snapshot->names,
		.rows = view->rows,
		.row_count = view->row_count,
		.value = value_of,
		.threshold = page->style->threshold,
		.visit = draw,
		.context = &drawing,
	});
	return drawing.has_drawn;
}
