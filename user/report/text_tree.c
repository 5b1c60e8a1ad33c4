/* --tree, in the text report. A run of frames with one caller each stays in one column. */
#include "user/base/text.h"
#include "user/report/origin.h"
#include "user/report/text_writer.h"
#include "user/report/tree.h"

#define FIGURES_WIDTH 18
#define MAX_FORKS 40 /* beyond these, lines are indented no further */

struct drawing {
	const struct text_writer *writer;
	int64_t total;
	struct fork {
		size_t depth;
		bool is_last;
	} forks[MAX_FORKS];
	size_t fork_count;
	bool has_drawn;
};

static void write_figures(const struct drawing *drawing, const struct branch *branch)
{
	const struct text_writer *writer = drawing->writer;

	fprintf(writer->stream, " %s%11s%s", writer->emphasis.strong,
		text_value(writer, branch->value).text, writer->emphasis.plain);
	if (writer->snapshot->is_comparison)
		fputs("      ", writer->stream);
	else
		fprintf(writer->stream, " %3.0f%% ",
			percent((double)branch->value, (double)drawing->total));
}

static void write_margin(struct drawing *drawing, const struct branch *branch)
{
	FILE *stream = drawing->writer->stream;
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
static bool write_frame(const struct text_writer *writer, const struct shown_frame *frame)
{
	SCOPED char *label = frame_label(frame, writer->style->full);
	const struct source *source = frame->source;

	fprintf(writer->stream, "%s%s", label, writer->emphasis.faint);
	if (source->file)
		fprintf(writer->stream, source->line ? "  %s:%u" : "  %s",
			writer->style->full ? source->file : path_name(source->file), source->line);
	if (frame->runtime)
		fprintf(writer->stream, "  [%s]", frame->runtime->frame_key);
	fprintf(writer->stream, "%s\n", writer->emphasis.plain);
	return writer->style->full || !frame_is_start(frame);
}

static bool draw(const struct branch *branch, void *context)
{
	struct drawing *drawing = context;
	const struct text_writer *writer = drawing->writer;

	if (branch->kind == BRANCH_ROOT)
		return true;
	drawing->has_drawn = true;
	write_margin(drawing, branch);
	if (branch->kind == BRANCH_FRAME)
		return write_frame(writer, &branch->frame) && !ferror(writer->stream);
	if (branch->kind == BRANCH_SMALL)
		fprintf(writer->stream, "%s… %s place%s below %g%%%s\n", writer->emphasis.faint,
			format_count(branch->caller_count).text, plural(branch->caller_count),
			100 * writer->style->threshold, writer->emphasis.plain);
	else if (branch->kind == BRANCH_CUT)
		fprintf(writer->stream, "%s" CUT_LABEL "%s\n", writer->emphasis.warning,
			writer->emphasis.plain);
	else
		fputs(branch->kind == BRANCH_OTHER ? OTHER_LABEL "\n" : NO_CALLER_LABEL "\n",
		      writer->stream);
	return false;
}

bool text_put_tree(const struct text_writer *writer, enum view_kind kind)
{
	struct drawing drawing = { .writer = writer, .total = text_total(writer, kind) };

	tree_walk(&(struct tree){
		.names = writer->snapshot->names,
		.view = &writer->selected->views[kind],
		.sort = writer->selection->sort,
		.threshold = writer->style->threshold,
		.visit = draw,
		.context = &drawing,
	});
	return drawing.has_drawn;
}
