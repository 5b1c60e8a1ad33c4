/* The ranked stacks of one view, in the text report. */
#include "user/base/text.h"
#include "user/report/remarks.h"
#include "user/report/text_writer.h"

#include <inttypes.h>
#include <string.h>

static void write_value(const struct text_writer *writer, const struct row *row, int64_t total)
{
	enum sort_key sort = writer->selection->sort;
	struct cost cost = row->base ? cost_since(&row->cost, row->base) : row->cost;
	int64_t value = row_value(row, sort);
	double variance = sort == SORT_LIVE    ? cost.live_variance
			  : sort == SORT_TOTAL ? cost.total_variance
					       : 0;

	fprintf(writer->stream, "%s%9s%s", writer->emphasis.strong, text_value(writer, value).text,
		writer->emphasis.plain);
	fputs(text_margin(llabs(value), variance).text, writer->stream);
	if (!row->base)
		fprintf(writer->stream, " %3.0f%%", percent((double)value, (double)total));
	fputs("  ", writer->stream);
}

static void write_change(const struct text_writer *writer, const struct row *row)
{
	const struct cost *cost = &row->cost, *base = row->base;

	fprintf(writer->stream, "%s → %s live, %s → %s calls%s", format_size(base->live_bytes).text,
		format_size(cost->live_bytes).text, format_count(base->total_count).text,
		format_count(cost->total_count).text,
		!base->total_count   ? ", new"
		: !cost->total_count ? ", gone"
				     : "");
}

static void write_calls(const struct text_writer *writer, enum view_kind kind,
			const struct cost *cost)
{
	if (!cost->total_count) {
		fputs("only releases", writer->stream);
		return;
	}
	fprintf(writer->stream, "%s%s %s%s of %s", about(cost->total_variance),
		format_count(cost->total_count).text, view_types[kind].call,
		plural(cost->total_count), format_size(cost->total_bytes / cost->total_count).text);
	if (cost->temporary_count && writer->selection->sort != SORT_TEMPORARY)
		fprintf(writer->stream, ", %.0f%% temporary",
			percent((double)cost->temporary_count, (double)cost->total_count));
	fprintf(writer->stream, ", %s live", format_size(cost->live_bytes).text);
}

static void write_holdings(const struct text_writer *writer, enum view_kind kind,
			   const struct cost *cost)
{
	if (writer->selection->sort != SORT_LIVE)
		fprintf(writer->stream, "%s in ", format_size(cost->live_bytes).text);
	fprintf(writer->stream, "%s%s %s%s", about(cost->live_variance),
		format_count(cost->live_count).text, view_types[kind].item,
		plural(cost->live_count));
	if (view_types[kind].has_blocks && cost->live_count == cost->total_count)
		fputs(", none freed", writer->stream);
	else
		fprintf(writer->stream, " of %s allocated", format_count(cost->total_count).text);
}

static void write_figures(const struct text_writer *writer, enum view_kind kind,
			  const struct row *row)
{
	switch (writer->selection->sort) {
	case SORT_TEMPORARY:
		fputs("temporary, in ", writer->stream);
		/* fall through */
	case SORT_TOTAL:
	case SORT_TIME:
		write_calls(writer, kind, &row->cost);
		return;
	case SORT_PEAK:
		fprintf(writer->stream, "at the peak, %s now",
			format_size(row->cost.live_bytes).text);
		break;
	case SORT_RESIDENT:
		fputs("resident, of ", writer->stream);
		/* fall through */
	default:
		write_holdings(writer, kind, &row->cost);
	}
	text_put_trend(writer, kind, row);
}

static void write_reserved_figures(const struct text_writer *writer, enum view_kind kind,
				   const struct row *row)
{
	enum sort_key sort = writer->selection->sort;
	SCOPED char *parts = remark_parts(row);

	text_put_sizes(writer, row->cost.live_bytes, row->resident_bytes);
	if (parts)
		fprintf(writer->stream, "%s, ", parts);
	fprintf(writer->stream, "%s %s%s", format_count(row->cost.total_count).text,
		view_types[kind].call, plural(row->cost.total_count));
	if (sort == SORT_TOTAL)
		fprintf(writer->stream, " for %s", format_size(row->cost.total_bytes).text);
	else if (sort == SORT_PEAK)
		fprintf(writer->stream, ", %s at the peak", format_size(row->cost.peak_bytes).text);
	if (row->trend.verdict == VERDICT_GROWING || sort == SORT_GROWTH)
		text_put_trend(writer, kind, row);
}

static void write_thread(const struct text_writer *writer, const struct trace *trace)
{
	struct trace process;
	SCOPED char *name = text_printable(trace->thread);

	trace_set_thread(&process, writer->image->facts.name);
	if (trace->owner == OWNER_RUNTIME)
		fprintf(writer->stream, "  in the %s's own thread %s",
			runtime_kinds[trace->runtime].name, name);
	else if (!trace_is_group(trace) && strcmp(trace->thread, process.thread) != 0)
		fprintf(writer->stream, "  in thread %s", name);
}

static void write_blocks(const struct text_writer *writer, const struct row *row)
{
	for (uint32_t i = 0; i < row->block_count; i++) {
		const struct listed_block *block = &writer->image->listed[row->first_block + i];

		fprintf(writer->stream, STACK_INDENT "  addr = 0x%" PRIx64 " size = %" PRIu64 "\n",
			block->address, block->size);
	}
	if (row->block_count && row->block_count < row->cost.live_count)
		fprintf(writer->stream, STACK_INDENT "  … and %s more\n",
			format_count(row->cost.live_count - row->block_count).text);
}

static void write_heading(const struct text_writer *writer, enum view_kind kind,
			  const struct row *row, int64_t total)
{
	const struct view_type *type = &view_types[kind];

	if (!type->is_reserved || row->base)
		write_value(writer, row, total);
	if (row->base)
		write_change(writer, row);
	else
		(type->is_reserved ? write_reserved_figures : write_figures)(writer, kind, row);
	if (row->pool)
		fprintf(writer->stream, "  extended %s", row->pool->name);
	if (row->trace)
		write_thread(writer, row->trace);
	fputc('\n', writer->stream);
	if (type->from_allocator)
		text_put_work(writer, &row->cost, false);
}

static uint64_t heading_of(const struct row *row)
{
	SCOPED char *parts = remark_parts(row);

	return hash_add_text(hash_add_text(0, row->trace->thread), parts ?: "");
}

/* A stack may grow in resident bytes alone, or rise by what cannot yet be told from turnover. */
static bool is_shown(const struct row *row, enum sort_key sort)
{
	const struct trend *trend = &row->trend;

	return row_value(row, sort) ||
	       (sort == SORT_GROWTH && (trend->verdict == VERDICT_GROWING ||
					(trend->verdict == VERDICT_TOO_EARLY && trend->replacing)));
}

/* Under the first row of each pool. */
static void write_next_step(const struct text_writer *writer, struct row *const *first,
			    struct row *const *at)
{
	const struct row *row = *at;

	while (at-- != first)
		if ((*at)->pool == row->pool && is_shown(*at, writer->selection->sort))
			return;
	fprintf(writer->stream, STACK_INDENT "who extended it need not be who holds it; next: %s\n",
		row->pool->next_step);
}

bool text_put_rows(const struct text_writer *writer, enum view_kind kind)
{
	const struct selected_view *view = &writer->selected->views[kind];
	struct stack_writer stacks = { writer->stream, writer->snapshot->names, writer->style,
				       writer->emphasis,
				       .max_lines = view_types[kind].stack_lines };
	int64_t total = text_total(writer, kind);
	size_t shown = 0;

	for (size_t i = 0; i < view->row_count; i++) {
		const struct row *row = view->rows[i];

		if (!is_shown(row, writer->selection->sort) || ferror(writer->stream))
			continue;
		fprintf(writer->stream, " #%-3zu ", ++shown);
		write_heading(writer, kind, row, total);
		if (row->pool)
			write_next_step(writer, view->rows, &view->rows[i]);
		if (row->trace) {
			stack_writer_put(&stacks, row->trace, shown, heading_of(row));
			write_blocks(writer, row);
		} else {
			fputs(row->pool ? STACK_INDENT "[the stacks that extended it, summed]\n"
					: STACK_INDENT
				      "[other stacks, which there was no room to keep apart]\n",
			      writer->stream);
		}
	}
	stack_writer_deinit(&stacks);
	return shown;
}
