/* How the text report writes a figure, a course over time, and the cost of work. */
#include "user/report/text_page.h"

#include <math.h>

#define SPARKLINE_WIDTH 12
#define HARDLY_RESIDENT 10 /* times less than what is reserved */

static struct figure format_rate(double rate)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%.24s/s",
		 format_change((int64_t)fmax(fmin(round(rate), MAX_FIGURE), -MAX_FIGURE)).text);
	return figure;
}

struct figure page_value(const struct page *page, int64_t value)
{
	bool is_change = page->snapshot->is_comparison;
	const char *sign = value < 0 ? "-" : is_change ? "+" : "";
	struct figure figure;

	switch (sort_key_unit(page->snapshot->sort)) {
	case UNIT_BYTES:
		return is_change ? format_change(value) : format_size(value);
	case UNIT_BYTES_A_SECOND:
		return format_rate((double)value);
	case UNIT_SAMPLES:
		if (!is_change) {
			snprintf(figure.text, sizeof(figure.text), "%.3g%% CPU",
				 percent((double)value, (double)page->image->facts.time_samples));
			return figure;
		}
		/* fall through */
	default:
		snprintf(figure.text, sizeof(figure.text), "%s%.28s", sign,
			 format_count(value < 0 ? -(uint64_t)value : (uint64_t)value).text);
		return figure;
	}
}

int64_t page_total(const struct page *page, enum view_kind kind)
{
	const struct view_snapshot *view = &page->image->views[kind];
	uint64_t total = view->filtered.value + view->below_top.value;

	for_each_row(row, view)
		total += row_value(row, page->snapshot->sort);
	return (int64_t)total;
}

struct figure page_margin(uint64_t bytes, double variance)
{
	double share = percent((double)margin_of_error(variance), (double)bytes);
	struct figure figure = { "" };

	if (share >= 0.05)
		snprintf(figure.text, sizeof(figure.text), share < 1 ? " ±%.1f%%" : " ±%.0f%%",
			 share);
	return figure;
}

void page_write_sizes(const struct page *page, uint64_t reserved, uint64_t resident)
{
	fprintf(page->stream, "%s%9s%s  %9s  ", page->emphasis.strong, format_size(reserved).text,
		page->emphasis.plain,
		page->image->has_residency ? format_size(resident).text : "-");
}

/* From nothing to the highest. Each mark is the highest of its points, so a spike always shows. */
static void write_sparkline(FILE *stream, const double *bytes, size_t count)
{
	static const char *const marks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const size_t top_mark = ARRAY_SIZE(marks) - 1;
	size_t width = MIN(count, SPARKLINE_WIDTH);
	double highest = 1;

	for (size_t i = 0; i < count; i++)
		highest = fmax(highest, bytes[i]);
	fputs("  ", stream);
	for (size_t mark = 0; mark < width; mark++) {
		double high = 0;

		for (size_t i = mark * count / width; i < (mark + 1) * count / width; i++)
			high = fmax(high, bytes[i]);
		fputs(marks[lround(high / highest * (double)top_mark)], stream);
	}
}

/* Whether a rate in the heap is much different in resident memory, as when blocks go untouched. */
static bool differs(double rate, double resident_rate)
{
	return fabs(rate - resident_rate) > fabs(rate) / 4 + 1;
}

/* Without HAS_RATE, the rate of the live bytes is on the line already. */
static void write_rates(const struct page *page, enum view_kind kind, double rate,
			double resident_rate, bool has_rate)
{
	if (has_rate)
		fprintf(page->stream, "  %s%s", format_rate(rate).text,
			kind == VIEW_PAGES ? " reserved" : "");
	if (page->image->views[kind].has_resident_rates &&
	    (kind == VIEW_PAGES || differs(rate, resident_rate)))
		fprintf(page->stream, "%s %s resident", has_rate ? "," : " ",
			format_rate(resident_rate).text);
}

void page_write_course(const struct page *page, enum view_kind kind)
{
	const struct view_snapshot *view = &page->image->views[kind];
	const struct timeline *timeline = &page->image->timeline;
	double bytes[TIMELINE_POINTS + 1];

	if (!view->cost.peak_bytes || page->snapshot->is_comparison)
		return;
	for (size_t i = 0; i < timeline->count; i++)
		bytes[i] = (double)timeline->points[i].high_bytes[kind];
	bytes[timeline->count] = (double)page->image->now.high_bytes[kind];
	if (view_is_moving(page->snapshot, page->image, kind))
		write_rates(page, kind, view->rate, view->resident_rate, true);
	write_sparkline(page->stream, bytes, timeline->count + 1);
}

void page_write_trend(const struct page *page, enum view_kind kind, const struct row *row)
{
	const struct timeline *timeline = &page->image->timeline;
	const struct trend *trend = &row->trend;
	const bool is_by_growth = page->snapshot->sort == SORT_GROWTH;
	uint64_t peak = (page->image->views[kind].peak_time - timeline->start) / timeline->step + 1;
	double bytes[TIMELINE_POINTS + 1];

	if (trend->verdict == VERDICT_GROWING || is_by_growth)
		write_rates(page, kind, trend->rate, trend->resident_rate,
			    kind == VIEW_PAGES || !is_by_growth);
	if (row->history) {
		for (size_t i = 0; i < timeline->count; i++)
			bytes[i] = row->history->live_bytes[i];
		bytes[timeline->count] = (double)row->held_bytes;
		/* The peak may have come and gone between two points. */
		if (peak <= timeline->count)
			bytes[peak] = fmax(bytes[peak], (double)row->cost.peak_bytes);
		write_sparkline(page->stream, bytes, timeline->count + 1);
	}
	if (row->pool)
		return;
	if (trend->verdict == VERDICT_GROWING)
		fprintf(page->stream, "  %sgrowing%s%s", page->emphasis.warning,
			page->emphasis.plain,
			page->image->views[kind].has_resident_rates &&
					trend->resident_rate < trend->rate / HARDLY_RESIDENT
				? ", but hardly resident"
				: "");
	else if (trend->verdict == VERDICT_FLAT)
		fputs(trend->replacing ? "  flat: replacing older blocks" : "  flat", page->stream);
	else
		fputs(trend->replacing ? "  too early to say: may be replacing older blocks"
				       : "  too early to say",
		      page->stream);
}

void page_write_shrinking(const struct page *page, enum view_kind kind)
{
	double rest = page->image->views[kind].rate - (double)page_total(page, kind);

	if (page->snapshot->sort == SORT_GROWTH && rest <= -1)
		fprintf(page->stream, " … stacks that shrink, %s\n", format_rate(rest).text);
}

static void write_units(const struct page *page, const struct cost *cost, bool is_whole)
{
	uint64_t units = page->image->facts.units;
	double calls = (double)cost->total_count / (double)MAX(units, 1);

	if (!units) {
		if (is_whole)
			fprintf(page->stream,
				STACK_INDENT "%s was never called, or was not found\n",
				page->snapshot->unit_function);
		return;
	}
	fprintf(page->stream, calls < 100 ? STACK_INDENT "%.3g" : STACK_INDENT "%.0f", calls);
	fprintf(page->stream, " allocation%s and %s per call of %s", calls == 1 ? "" : "s",
		format_size(cost->total_bytes / units).text, page->snapshot->unit_function);
	if (is_whole)
		fprintf(page->stream, ", over %s call%s", format_count(units).text, plural(units));
	fputc('\n', page->stream);
}

void page_write_work(const struct page *page, const struct cost *cost, bool is_whole)
{
	uint64_t samples = page->image->facts.time_samples;
	double share = percent((double)cost->time_samples, (double)samples);

	if (page->snapshot->is_comparison)
		return;
	if (page->snapshot->unit_function && (is_whole || cost->total_count))
		write_units(page, cost, is_whole);
	if (page->snapshot->timed && is_whole)
		fprintf(page->stream,
			STACK_INDENT "%.3g%% of the CPU time is spent in the allocator: %s of %s "
				     "samples\n",
			share, format_count(cost->time_samples).text, format_count(samples).text);
	else if (cost->time_samples && page->snapshot->sort != SORT_TIME)
		fprintf(page->stream, STACK_INDENT "%.3g%% of the CPU time\n", share);
}
