/* The ranked stacks of one view, in the text report. */
#include "user/base/text.h"
#include "user/report/remarks.h"
#include "user/report/text_page.h"

#include <inttypes.h>
#include <string.h>

#define HEAP_STACK_LINES 20
#define PAGES_STACK_LINES 12

static void write_value(const struct page *page, const struct row *row, int64_t total)
{
	enum sort_key sort = page->snapshot->sort;
	const struct cost *cost = &row->cost;
	int64_t value = row_value(row, sort);
	double variance = sort == SORT_LIVE    ? cost->live_variance
			  : sort == SORT_TOTAL ? cost->total_variance
					       : 0;

	fprintf(page->stream, "%s%9s%s", page->emphasis.strong, page_value(page, value).text,
		page->emphasis.plain);
	if (row->base)
		variance += sort == SORT_LIVE	 ? row->base->live_variance
			    : sort == SORT_TOTAL ? row->base->total_variance
						 : 0;
	fputs(page_margin(llabs(value), variance).text, page->stream);
	if (!row->base)
		fprintf(page->stream, " %3.0f%%", percent((double)value, (double)total));
	fputs("  ", page->stream);
}

static void write_change(const struct page *page, const struct row *row)
{
	const struct cost *cost = &row->cost, *base = row->base;

	fprintf(page->stream, "%s → %s live, %s → %s calls%s", format_size(base->live_bytes).text,
		format_size(cost->live_bytes).text, format_count(base->total_count).text,
		format_count(cost->total_count).text,
		!base->total_count   ? ", new"
		: !cost->total_count ? ", gone"
				     : "");
}

static void write_calls(const struct page *page, const struct cost *cost)
{
	if (!cost->total_count) {
		fputs("only releases", page->stream);
		return;
	}
	fprintf(page->stream, "%s%s call%s of %s", about(cost->total_variance),
		format_count(cost->total_count).text, plural(cost->total_count),
		format_size(cost->total_bytes / cost->total_count).text);
	if (cost->temporary_count && page->snapshot->sort != SORT_TEMPORARY)
		fprintf(page->stream, ", %.0f%% temporary",
			percent((double)cost->temporary_count, (double)cost->total_count));
	fprintf(page->stream, ", %s live", format_size(cost->live_bytes).text);
}

static void write_holdings(const struct page *page, const struct cost *cost)
{
	if (page->snapshot->sort != SORT_LIVE)
		fprintf(page->stream, "%s in ", format_size(cost->live_bytes).text);
	fprintf(page->stream, "%s%s block%s", about(cost->live_variance),
		format_count(cost->live_count).text, plural(cost->live_count));
	if (cost->live_count == cost->total_count)
		fputs(", none freed", page->stream);
	else
		fprintf(page->stream, " of %s allocated", format_count(cost->total_count).text);
}

static void write_heap_figures(const struct page *page, const struct row *row)
{
	switch (page->snapshot->sort) {
	case SORT_TEMPORARY:
		fputs("temporary, in ", page->stream);
		/* fall through */
	case SORT_TOTAL:
	case SORT_TIME:
		write_calls(page, &row->cost);
		return;
	case SORT_PEAK:
		fprintf(page->stream, "at the peak, %s now",
			format_size(row->cost.live_bytes).text);
		break;
	case SORT_RESIDENT:
		fputs("resident, of ", page->stream);
		/* fall through */
	default:
		write_holdings(page, &row->cost);
	}
	page_write_trend(page, VIEW_HEAP, row);
}

static void write_pages_figures(const struct page *page, const struct row *row)
{
	enum sort_key sort = page->snapshot->sort;
	SCOPED char *parts = remark_parts(row);

	page_write_sizes(page, row->cost.live_bytes, row->resident_bytes);
	if (parts)
		fprintf(page->stream, "%s, ", parts);
	fprintf(page->stream, "%s system call%s", format_count(row->cost.total_count).text,
		plural(row->cost.total_count));
	if (sort == SORT_TOTAL)
		fprintf(page->stream, " for %s", format_size(row->cost.total_bytes).text);
	else if (sort == SORT_PEAK)
		fprintf(page->stream, ", %s at the peak", format_size(row->cost.peak_bytes).text);
	if (row->trend.verdict == VERDICT_GROWING || sort == SORT_GROWTH)
		page_write_trend(page, VIEW_PAGES, row);
}

static void write_thread(const struct page *page, const struct trace *trace)
{
	struct trace process;
	SCOPED char *name = text_printable(trace->thread);

	trace_set_thread(&process, page->image->facts.name);
	if (trace->owner == OWNER_JVM)
		fprintf(page->stream, "  in the JVM's own thread %s", name);
	else if (!trace_is_group(trace) && strcmp(trace->thread, process.thread) != 0)
		fprintf(page->stream, "  in thread %s", name);
}

static void write_blocks(const struct page *page, const struct row *row)
{
	for (uint32_t i = 0; i < row->block_count; i++) {
		const struct listed_block *block = &page->image->listed[row->first_block + i];

		fprintf(page->stream, STACK_INDENT "  addr = 0x%" PRIx64 " size = %" PRIu64 "\n",
			block->address, block->size);
	}
	if (row->block_count && row->block_count < row->cost.live_count)
		fprintf(page->stream, STACK_INDENT "  … and %s more\n",
			format_count(row->cost.live_count - row->block_count).text);
}

static void write_heading(const struct page *page, enum view_kind kind, const struct row *row,
			  int64_t total)
{
	if (kind == VIEW_HEAP || row->base)
		write_value(page, row, total);
	if (row->base)
		write_change(page, row);
	else
		(kind == VIEW_HEAP ? write_heap_figures : write_pages_figures)(page, row);
	if (row->pool)
		fprintf(page->stream, "  extended %s", row->pool->name);
	if (row->trace)
		write_thread(page, row->trace);
	fputc('\n', page->stream);
	if (kind == VIEW_HEAP)
		page_write_work(page, &row->cost, false);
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
static void write_next_step(const struct page *page, const struct view_snapshot *view,
			    const struct row *row)
{
	for (const struct row *earlier = row; earlier-- != view->rows;)
		if (earlier->pool == row->pool && is_shown(earlier, page->snapshot->sort))
			return;
	fprintf(page->stream, STACK_INDENT "who extended it need not be who holds it; next: %s\n",
		row->pool->next_step);
}

bool page_write_rows(const struct page *page, enum view_kind kind)
{
	const struct view_snapshot *view = &page->image->views[kind];
	struct stack_writer *writer =
		stack_writer_create(page->stream, page->snapshot->names, page->style,
				    kind == VIEW_HEAP ? HEAP_STACK_LINES : PAGES_STACK_LINES);
	int64_t total = page_total(page, kind);
	size_t shown = 0;

	for_each_row(row, view) {
		if (!is_shown(row, page->snapshot->sort) || ferror(page->stream))
			continue;
		fprintf(page->stream, " #%-3zu ", ++shown);
		write_heading(page, kind, row, total);
		if (row->pool)
			write_next_step(page, view, row);
		if (row->trace) {
			stack_writer_put(writer, row->trace, shown, heading_of(row));
			write_blocks(page, row);
		} else {
			fputs(row->pool ? STACK_INDENT "[the stacks that extended it, summed]\n"
					: STACK_INDENT
				      "[other stacks, which there was no room to keep apart]\n",
			      page->stream);
		}
	}
	stack_writer_destroy(writer);
	return shown;
}
