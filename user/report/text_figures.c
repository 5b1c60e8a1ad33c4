/* How the text report writes a figure, its history, and the cost of work. */
#include "user/report/text_writer.h"

#include <math.h>

#define SPARKLINE_WIDTH 12
#define HARDLY_RESIDENT 10 /* times less than what is reserved */

static struct figure format_rate(double rate)
{
	int64_t bounded = (int64_t)fmax(fmin(round(rate), MAX_FIGURE), -MAX_FIGURE);

	return format_figure("%s/s", format_change(bounded).text);
}

struct figure text_amount(const struct text_writer *writer, int64_t value, bool is_change)
{
	const struct sort_key_type *key = &sort_keys[writer->selection->sort];
	const char *sign = value < 0 ? "-" : is_change ? "+" : "";

	if (key->unit == UNIT_BYTES)
		return is_change ? format_change(value) : format_size(value);
	if (key->unit == UNIT_BYTES_A_SECOND)
		return format_rate((double)value);
	if (key->unit == UNIT_SAMPLES && !is_change)
		return format_figure(
			"%.3g%% CPU",
			percent((double)value, (double)writer->image->facts.time_samples));
	return format_figure("%s%s", sign, format_count(magnitude(value)).text);
}

int64_t text_total(const struct text_writer *writer, enum view_kind kind)
{
	const struct selected_view *view = &writer->selected->views[kind];
	uint64_t total = view->filtered.value + view->below_top.value;

	for_each_selected_row(row, view)
		total += row_value(row, writer->selection->sort);
	return (int64_t)total;
}

struct figure text_margin(uint64_t bytes, double variance)
{
	double share = percent((double)margin_of_error(variance), (double)bytes);

	return share >= 0.05 ? format_figure(" ±%.*f%%", share < 1, share) : (struct figure){ "" };
}

void text_put_sizes(const struct text_writer *writer, uint64_t reserved, uint64_t resident)
{
	fprintf(writer->stream, "%s%9s%s  %9s  ", writer->emphasis.strong,
		format_size(reserved).text, writer->emphasis.plain,
		writer->image->has_residency ? format_size(resident).text : "-");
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
static void write_rates(const struct text_writer *writer, enum view_kind kind, double rate,
			double resident_rate, bool has_rate)
{
	if (has_rate)
		fprintf(writer->stream, "  %s%s", format_rate(rate).text,
			view_types[kind].is_reserved ? " reserved" : "");
	if (writer->image->views[kind].has_resident_rates &&
	    (view_types[kind].is_reserved || differs(rate, resident_rate)))
		fprintf(writer->stream, "%s %s resident", has_rate ? "," : " ",
			format_rate(resident_rate).text);
}

void text_put_history(const struct text_writer *writer, enum view_kind kind)
{
	const struct view_snapshot *view = &writer->image->views[kind];
	const struct timeline *timeline = &writer->image->timeline;
	double bytes[TIMELINE_POINTS + 1];

	if (!view->cost.peak_bytes || writer->snapshot->is_comparison)
		return;
	for (size_t i = 0; i < timeline->count; i++)
		bytes[i] = (double)timeline->points[i].high_bytes[kind];
	bytes[timeline->count] = (double)writer->image->now.high_bytes[kind];
	if (view_is_moving(writer->selection, writer->selected, kind))
		write_rates(writer, kind, view->rate, view->resident_rate, true);
	write_sparkline(writer->stream, bytes, timeline->count + 1);
}

void text_put_trend(const struct text_writer *writer, enum view_kind kind, const struct row *row)
{
	const struct timeline *timeline = &writer->image->timeline;
	const struct trend *trend = &row->trend;
	const bool is_by_growth = writer->selection->sort == SORT_GROWTH;
	uint64_t peak =
		(writer->image->views[kind].peak_time - timeline->start) / timeline->step + 1;
	double bytes[TIMELINE_POINTS + 1];

	if (trend->verdict == VERDICT_GROWING || is_by_growth)
		write_rates(writer, kind, trend->rate, trend->resident_rate,
			    view_types[kind].is_reserved || !is_by_growth);
	if (row->history) {
		for (size_t i = 0; i < timeline->count; i++)
			bytes[i] = row->history->live_bytes[i];
		bytes[timeline->count] = (double)row->held_bytes;
		/* The peak may have come and gone between two points. */
		if (peak <= timeline->count)
			bytes[peak] = fmax(bytes[peak], (double)row->cost.peak_bytes);
		write_sparkline(writer->stream, bytes, timeline->count + 1);
	}
	if (row->pool)
		return;
	if (trend->verdict == VERDICT_GROWING)
		fprintf(writer->stream, "  %sgrowing%s%s", writer->emphasis.warning,
			writer->emphasis.plain,
			writer->image->views[kind].has_resident_rates &&
					trend->resident_rate < trend->rate / HARDLY_RESIDENT
				? ", but hardly resident"
				: "");
	else if (trend->verdict == VERDICT_FLAT)
		fputs(trend->replacing ? "  flat: replacing older blocks" : "  flat",
		      writer->stream);
	else
		fputs(trend->replacing ? "  too early to say: may be replacing older blocks"
				       : "  too early to say",
		      writer->stream);
}

void text_put_shrinking(const struct text_writer *writer, enum view_kind kind)
{
	double rest = writer->image->views[kind].rate - (double)text_total(writer, kind);

	if (writer->selection->sort == SORT_GROWTH && rest <= -1)
		fprintf(writer->stream, " … stacks that shrink, %s\n", format_rate(rest).text);
}

static void write_units(const struct text_writer *writer, const struct cost *cost, bool is_whole)
{
	uint64_t units = writer->image->facts.units;
	double calls = (double)cost->total_count / (double)MAX(units, 1);

	if (!units) {
		if (is_whole)
			fprintf(writer->stream,
				STACK_INDENT "%s was never called, or was not found\n",
				writer->snapshot->unit_function);
		return;
	}
	fprintf(writer->stream, calls < 100 ? STACK_INDENT "%.3g" : STACK_INDENT "%.0f", calls);
	fprintf(writer->stream, " allocation%s and %s per call of %s", calls == 1 ? "" : "s",
		format_size(cost->total_bytes / units).text, writer->snapshot->unit_function);
	if (is_whole)
		fprintf(writer->stream, ", over %s call%s", format_count(units).text,
			plural(units));
	fputc('\n', writer->stream);
}

void text_put_work(const struct text_writer *writer, const struct cost *cost, bool is_whole)
{
	uint64_t samples = writer->image->facts.time_samples;
	double share = percent((double)cost->time_samples, (double)samples);

	if (writer->snapshot->is_comparison)
		return;
	if (writer->snapshot->unit_function && (is_whole || cost->total_count))
		write_units(writer, cost, is_whole);
	if (writer->snapshot->timed && is_whole)
		fprintf(writer->stream,
			STACK_INDENT "%.3g%% of the CPU time is spent in the allocator: %s of %s "
				     "samples\n",
			share, format_count(cost->time_samples).text, format_count(samples).text);
	else if (cost->time_samples && writer->selection->sort != SORT_TIME)
		fprintf(writer->stream, STACK_INDENT "%.3g%% of the CPU time\n", share);
}
