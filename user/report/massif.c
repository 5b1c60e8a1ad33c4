/* Massif's format: one process over time, with a call tree at some moments.
 *
 * The trees of the peak and the end have every row. The others have the rows with a history, and
 * one branch for the rest. In the pages view the mappings that have no stack count too. */
#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/report/remarks.h"
#include "user/report/report.h"
#include "user/report/tree.h"

#include <inttypes.h>
#include <string.h>

#define POINTS_PER_TREE 4
#define MAX_DEPTH 96 /* from 100 on, ms_print warns of its own recursion */

/* Readers add figures up, and a saved profile may hold any. */
#define MAX_BYTES ((uint64_t)1 << 60)

/* What Massif calls a snapshot. */
struct moment {
	enum { AT_POINT, AT_PEAK, AT_END } kind;
	uint32_t point;
	uint64_t time;
	uint64_t bytes;	      /* of all the view's stacks, whether they are rows or not */
	uint64_t older_bytes; /* of the mappings that have no stack */
};

struct writer {
	FILE *stream;
	const struct selection *selection;
	const struct report_style *style;
	const struct image_snapshot *image;
	enum view_kind view;
	const struct selected_view *rows;
	unsigned moment_count;
	/* Of the moment that is being written. */
	struct moment moment;
	uint64_t unclaimed;		     /* the most that further rows may have */
	uint64_t older_bytes, unknown_bytes; /* the root's own branches, until they are written */
};

/* A # starts a comment, wherever it is. */
static void put_text(FILE *stream, const char *text)
{
	for (; *text; text++) {
		if (*text == '#')
			fputs("\\x23", stream);
		else
			fputc_unlocked(*text, stream);
	}
}

static void begin_branch(const struct writer *writer, size_t depth, size_t callers, uint64_t bytes)
{
	fprintf(writer->stream, "%*sn%zu: %" PRIu64 " ", (int)depth, "", callers, bytes);
}

/* Their kinds are known only as they are at the end. */
static void put_older(const struct writer *writer)
{
	const struct part *parts = writer->image->before_tracing;
	uint64_t sum = 0;
	size_t kinds = 0;

	for (enum memory_kind kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
		sum += MIN(parts[kind].reserved_bytes, MAX_BYTES + 1);
		kinds += parts[kind].reserved_bytes != 0;
	}
	begin_branch(writer, 1, sum == writer->older_bytes ? kinds : 0, writer->older_bytes);
	fputs(writer->image->facts.from_start ? "[mapped by exec]\n" : "[mapped before tracing]\n",
	      writer->stream);
	for (enum memory_kind kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
		if (!parts[kind].reserved_bytes || sum != writer->older_bytes)
			continue;
		begin_branch(writer, 2, 0, parts[kind].reserved_bytes);
		fprintf(writer->stream, "[%s]\n", memory_kinds[kind].words);
	}
}

/* Writes those of the root's own branches that have more than BYTES, to keep the largest first. */
static void put_branches_above(struct writer *writer, uint64_t bytes)
{
	while (MAX(writer->older_bytes, writer->unknown_bytes) > bytes) {
		if (writer->older_bytes > writer->unknown_bytes) {
			put_older(writer);
			writer->older_bytes = 0;
		} else {
			begin_branch(writer, 1, 0, writer->unknown_bytes);
			fputs("[stacks without a history]\n", writer->stream);
			writer->unknown_bytes = 0;
		}
	}
}

static void put_root(const struct writer *writer, const struct branch *root)
{
	begin_branch(writer, 0,
		     root->caller_count + !!writer->older_bytes + !!writer->unknown_bytes,
		     root->value + writer->older_bytes + writer->unknown_bytes);
	fprintf(writer->stream, "%s\n", view_types[writer->view].massif_root);
}

/* Returns whether its callers follow. */
static bool put_frame(const struct writer *writer, const struct branch *branch)
{
	const struct shown_frame *frame = &branch->frame;
	const struct source *source = frame->source;
	SCOPED char *label = frame_label(frame, true);
	bool goes_on = writer->style->full || strcmp(label, "main") != 0;
	size_t callers = goes_on ? branch->caller_count : 0;
	bool is_cut = callers && branch->depth == MAX_DEPTH && !writer->style->full;
	FILE *stream = writer->stream;

	begin_branch(writer, branch->depth, is_cut ? 1 : callers, branch->value);
	fprintf(stream, "0x%" PRIX64 ": ",
		frame_tag(frame->word) == FRAME_MODULE ? frame_offset(frame->word) : 0);
	put_text(stream, label);
	if (source->file) {
		fputs(" (", stream);
		put_text(stream, writer->style->full ? source->file : path_name(source->file));
		fprintf(stream, source->line ? ":%u)" : ")", source->line);
	} else if (frame->module) {
		fputs(" (in ", stream);
		put_text(stream, frame->module->path);
		fputc(')', stream);
	}
	fputc('\n', stream);
	if (is_cut) {
		begin_branch(writer, branch->depth + 1, 0, branch->value);
		fputs(CUT_LABEL "\n", stream);
	}
	return goes_on && !is_cut && !ferror(stream);
}

static bool put_branch(const struct branch *branch, void *context)
{
	static const char *const labels[] = {
		[BRANCH_OTHER] = OTHER_LABEL,
		[BRANCH_CUT] = CUT_LABEL,
		[BRANCH_END] = NO_CALLER_LABEL,
	};
	struct writer *writer = context;

	if (branch->kind == BRANCH_ROOT) {
		put_root(writer, branch);
		return true;
	}
	if (branch->depth == 1)
		put_branches_above(writer, branch->kind == BRANCH_SMALL ? 0 : branch->value);
	if (branch->kind == BRANCH_FRAME)
		return put_frame(writer, branch);
	begin_branch(writer, branch->depth, 0, branch->value);
	/* Viewers know these branches by their words. */
	if (branch->kind == BRANCH_SMALL)
		fprintf(writer->stream, "in %zu %s below massif's threshold (%.2f%%)\n",
			branch->caller_count, branch->caller_count == 1 ? "place," : "places, all",
			100 * writer->style->threshold);
	else
		fprintf(writer->stream, "%s\n", labels[branch->kind]);
	return false;
}

/* A history is rounded, so the rows of a point could otherwise have more than the point. */
static int64_t claim_bytes(const struct row *row, void *context)
{
	struct writer *writer = context;
	uint64_t bytes = 0;

	if (writer->moment.kind != AT_POINT)
		bytes = writer->moment.kind == AT_PEAK ? row->cost.peak_bytes
						       : row->cost.live_bytes;
	else if (row->history)
		bytes = (uint64_t)MIN(row->history->live_bytes[writer->moment.point], 0x1p60F);
	bytes = MIN(bytes, writer->unclaimed);
	writer->unclaimed -= bytes;
	return (int64_t)bytes;
}

static void put_figures(struct writer *writer, uint64_t bytes, uint64_t extra, const char *tree)
{
	uint64_t time = writer->image ? image_time_into(writer->selection->snapshot, writer->image,
							writer->moment.time)
				      : 0;

	fprintf(writer->stream,
		"#-----------\nsnapshot=%u\n#-----------\ntime=%" PRIu64 "\nmem_heap_B=%" PRIu64
		"\nmem_heap_extra_B=%" PRIu64 "\nmem_stacks_B=0\nheap_tree=%s\n",
		writer->moment_count++, time / MILLISECOND, bytes, extra, tree);
}

static void put_moment(struct writer *writer, struct moment moment)
{
	uint64_t bytes = MIN(moment.bytes, MAX_BYTES), in_rows = 0;
	uint64_t older =
		view_types[writer->view].has_parts ? MIN(moment.older_bytes, MAX_BYTES) : 0;
	bool is_point = moment.kind == AT_POINT;

	writer->moment = moment;
	if (is_point && (moment.point % POINTS_PER_TREE || !bytes)) {
		put_figures(writer, bytes + older, 0, "empty");
		return;
	}
	writer->unclaimed = is_point ? bytes : MAX_BYTES;
	for_each_selected_row(row, writer->rows)
		in_rows += claim_bytes(row, writer);

	uint64_t rest = excess(bytes, in_rows);

	/* What was filtered out stays in the graph as extra bytes, so that it has no false dips. */
	writer->unclaimed = in_rows;
	writer->older_bytes = older;
	writer->unknown_bytes = is_point ? rest : 0;
	put_figures(writer, in_rows + older + writer->unknown_bytes, is_point ? 0 : rest,
		    moment.kind == AT_PEAK ? "peak" : "detailed");
	tree_walk(&(struct tree){ writer->selection->snapshot->names, writer->rows,
				  .threshold = writer->style->threshold, .visit = put_branch,
				  .context = writer, .value = claim_bytes });
	put_branches_above(writer, 0);
}

static void put_moments(struct writer *writer)
{
	const struct image_snapshot *image = writer->image;
	const struct view_snapshot *view = &image->views[writer->view];
	uint64_t end = image_traced_until(writer->selection->snapshot, image, writer->view);
	struct moment peak = { AT_PEAK, 0, MIN(view->peak_time, end), view->cost.peak_bytes,
			       view->older_at_peak };
	bool peak_is_due = peak.bytes;

	for (uint32_t i = 0; i < image->timeline.count; i++) {
		const struct point *point = &image->timeline.points[i];
		uint64_t time = timeline_time(&image->timeline, i);

		if (time > end)
			break;
		if (peak_is_due && time > peak.time) {
			put_moment(writer, peak);
			peak_is_due = false;
		}
		put_moment(writer,
			   (struct moment){ AT_POINT, i, time, point->live_bytes[writer->view],
					    point->older_bytes });
	}
	if (peak_is_due)
		put_moment(writer, peak);
	put_moment(writer, (struct moment){ AT_END, 0, end, image->now.live_bytes[writer->view],
					    image->now.older_bytes });
}

/* Some viewers read only one line of description. */
static void put_head(const struct writer *writer)
{
	const struct selection *selection = writer->selection;
	const struct snapshot *snapshot = selection->snapshot;
	const struct image_snapshot *image = writer->image;
	const struct module_name *program = names_module(snapshot->names, image->facts.program);
	SCOPED char *process = remark_process(image), *name = text_printable(image->facts.name);
	SCOPED char *accuracy = remark_accuracy(snapshot, image, writer->view);
	FILE *stream = writer->stream;

	fprintf(stream, "desc: allocbpf, %s of ", view_types[writer->view].key);
	put_text(stream, process);
	if (selection->image_count > 1)
		fprintf(stream, ", which has the largest peak of %zu processes",
			selection->image_count);
	fprintf(stream, ": %s", accuracy);
	for (size_t i = 0; i < selection->note_count; i++) {
		fputs("; ", stream);
		put_text(stream, selection->notes[i]);
	}
	fputs("\ncmd: ", stream);
	put_text(stream, program ? program->path : name);
	fputs("\ntime_unit: ms\n", stream);
}

static uint64_t peak_of(const struct image_snapshot *image, enum view_kind view)
{
	return image->views[view].cost.peak_bytes + image->views[view].older_at_peak;
}

void massif_write(FILE *stream, const struct selection *selection, const struct report_style *style)
{
	enum view_kind view = selection_main_view(selection);
	struct writer writer = { stream, selection, style, .view = view };

	for_each_selected_image(selected, selection) {
		if (image_has_view(selected->image, view) &&
		    (!writer.image ||
		     peak_of(selected->image, view) > peak_of(writer.image, view))) {
			writer.image = selected->image;
			writer.rows = &selected->views[view];
		}
	}
	if (writer.image) {
		put_head(&writer);
		put_moments(&writer);
		return;
	}
	/* ms_print needs a moment. */
	fputs("desc: allocbpf, no process was traced\ncmd: (none)\ntime_unit: ms\n", stream);
	put_figures(&writer, 0, 0, "empty");
}
