/* The report for people: what holds the memory, and how far to trust that. */
#include "user/base/text.h"
#include "user/report/origin.h"
#include "user/report/remarks.h"
#include "user/report/text_writer.h"

#include <math.h>
#include <string.h>

#define MANY_STACKS 20

static const struct emphasis in_colour = { "\033[1m", "\033[2m", "\033[1;33m", "\033[0m" };
static const struct emphasis without_colour = { "", "", "", "" };

static struct figure format_date(time_t time, const char *format)
{
	struct figure figure;
	struct tm calendar;

	strftime(figure.text, sizeof(figure.text), format, localtime_r(&time, &calendar));
	return figure;
}

static void write_heading(const struct text_writer *writer)
{
	static const char *const presence[] = { "", "  only in the base", "  not in the base" };
	const struct snapshot *snapshot = writer->snapshot;
	const struct image_facts *facts = &writer->image->facts;
	SCOPED char *name = text_printable(facts->name), *service = text_printable(facts->service);
	SCOPED char *growth = remark_unprobed_growth(writer->image),
		    *ending = remark_ending(facts->ending);

	if (snapshot->is_comparison)
		fprintf(writer->stream, "%s → ", format_date(snapshot->base_time, "%F %T").text);
	fprintf(writer->stream, "%s  %spid %d %s%s%s%s",
		format_date(snapshot->wall_time, snapshot->is_comparison ? "%F %T" : "%T").text,
		writer->emphasis.strong, facts->pid, name, writer->emphasis.plain,
		*service ? " in " : "", service);
	if (snapshot->is_comparison) {
		fprintf(writer->stream, "%s\n", presence[writer->image->compared]);
		text_put_rss_comparison(writer);
		return;
	}
	fprintf(writer->stream, "  %s%s%s%s\n",
		format_time(image_duration(snapshot, writer->image)).text,
		*facts->allocators ? "  " : "", facts->allocators,
		snapshot->final ? "  (final)" : "");
	if (growth)
		fprintf(writer->stream, "%swarning: %s%s\n", writer->emphasis.warning, growth,
			writer->emphasis.plain);
	if (ending)
		fprintf(writer->stream, "%s%s%s; this is what it held then\n",
			writer->emphasis.warning, ending, writer->emphasis.plain);
	text_put_rss(writer);
}

static void write_left_out(const struct text_writer *writer, const struct left_out *rows,
			   const char *how, const char *advice)
{
	if (rows->count)
		fprintf(writer->stream, " … %s %sstack%s, %s%s\n", format_count(rows->count).text,
			how, plural(rows->count), text_value(writer, (int64_t)rows->value).text,
			advice);
}

/* Whether the rows that are shown are too little of the whole to be the answer. */
static bool is_scattered(const struct text_writer *writer, enum view_kind kind)
{
	const struct selected_view *view = &writer->selected->views[kind];

	return !writer->snapshot->is_comparison && view->below_top.count >= MANY_STACKS &&
	       view->below_top.value >
		       ((uint64_t)text_total(writer, kind) - view->filtered.value) / 2;
}

/* For a report whose figures are sums or changes, which cannot be right without every stack. */
static void write_folded(const struct text_writer *writer, const struct row *folded)
{
	const struct selection *selection = writer->selection;
	int64_t after = row_value_after(folded, selection->sort),
		before = row_value_before(folded, selection->sort);
	struct figure value = text_amount(writer, after, false);

	if (!before && !after)
		return;
	if (writer->snapshot->is_comparison)
		fprintf(writer->stream,
			" %s… these changes leave out folded stacks, %s → %s: a stack that only "
			"one profile folded seems new or gone%s\n",
			writer->emphasis.warning, text_amount(writer, before, false).text,
			value.text, writer->emphasis.plain);
	else if (selection->matches_stacks || writer->style->tree)
		fprintf(writer->stream,
			" %s… these sums leave out %s in folded stacks, which may belong to any of "
			"them; raise --max-memory%s\n",
			writer->emphasis.warning, value.text, writer->emphasis.plain);
}

/* Returns whether any has what they are ranked by, shown or not. */
static bool write_stacks(const struct text_writer *writer, enum view_kind kind)
{
	const struct selected_view *view = &writer->selected->views[kind];
	bool any = (writer->style->tree ? text_put_tree : text_put_rows)(writer, kind);

	write_left_out(writer, &view->below_top, "more ",
		       is_scattered(writer, kind) ? "; --tree sums them by where they allocate"
						  : "");
	if (!any && view->filtered.count)
		fprintf(writer->stream, STACK_INDENT "no stack matches%s\n",
			writer->selection->selects_threads
				? "; threads are matched as reports show them, without digits"
				: "");
	write_left_out(writer, &view->filtered, "filtered ", "");
	text_put_shrinking(writer, kind);
	for_each_row(row, &writer->image->views[kind])
		if (!row->trace)
			write_folded(writer, row);
	return any || view->filtered.count;
}

static void explain_idle_heap(const struct text_writer *writer)
{
	const struct image_snapshot *image = writer->image;
	uint64_t older = image->before_tracing[MEMORY_ALLOCATOR].resident_bytes;

	if (image_has_unprobed_growth(image)) {
		fputs(STACK_INDENT "no block was seen in the allocators that are probed\n",
		      writer->stream);
		text_put_older_growth(writer);
		return;
	}
	fprintf(writer->stream, STACK_INDENT "nothing%s was %s since tracing began\n",
		writer->snapshot->sizes_limited ? " of the sizes asked for" : "",
		image->facts.sample_bytes ? "sampled" : "allocated");
	if (image->facts.from_start)
		return;
	fputs(STACK_INDENT "older blocks cannot be seen", writer->stream);
	if (image->has_residency && older)
		fprintf(writer->stream, "; the allocator has %s resident from before",
			format_size(older).text);
	fputc('\n', writer->stream);
	if (text_put_older_growth(writer))
		return;
	if (image->has_untraced_children)
		fputs(STACK_INDENT "its children are not traced; the note below names them\n",
		      writer->stream);
	else if (!image->facts.ended && !image->facts.probes_off && !image->facts.sample_bytes)
		fputs(STACK_INDENT
		      "give it work to do, or trace it from its start: allocbpf -- COMMAND\n",
		      writer->stream);
}

/* One time in twenty, live blocks of this many times the sampling distance get no sample. */
#define UNSEEN_SAMPLES 3

static void explain_empty_heap(const struct text_writer *writer, const struct cost *cost)
{
	static const char *const nothing_of[SORT_KEY_COUNT] = {
		[SORT_GROWTH] = "no stack is known to be growing",
		[SORT_TEMPORARY] = "no block was short-lived",
		[SORT_RESIDENT] = "no block is known to be resident",
		[SORT_TIME] = "no sample found the allocator at work",
	};
	const uint64_t sample_bytes = writer->image->facts.sample_bytes;

	if (!cost->total_count) {
		explain_idle_heap(writer);
		return;
	}
	fputs(STACK_INDENT, writer->stream);
	if (nothing_of[writer->selection->sort])
		fprintf(writer->stream, "%s\n", nothing_of[writer->selection->sort]);
	else if (sample_bytes)
		fprintf(writer->stream,
			"no sampled block is live%s; up to about %s could be unseen\n",
			writer->snapshot->min_age ? " and old enough" : "",
			format_size(UNSEEN_SAMPLES * sample_bytes).text);
	else if (writer->snapshot->min_age)
		fprintf(writer->stream, "every block was freed, or is younger than %s\n",
			format_time(writer->snapshot->min_age).text);
	else
		fputs("every block was freed; --sort total shows who allocated them\n",
		      writer->stream);
	if (!text_put_older_growth(writer) && writer->selection->sort == SORT_GROWTH)
		text_put_rss_growth(writer);
}

/* When the allocator's probes did not see the process. */
static void write_probe_limits(const struct text_writer *writer)
{
	const struct image_facts *facts = &writer->image->facts;
	SCOPED char *span = remark_heap_span(writer->snapshot, writer->image);

	if (facts->untraced)
		fprintf(writer->stream,
			STACK_INDENT "%s went untraced, from the loading of an allocator until its "
				     "probes were placed\n",
			format_time(facts->untraced).text);
	if (span)
		fprintf(writer->stream, STACK_INDENT "%s%s%s%s\n", writer->emphasis.warning, span,
			facts->probes_off ? "; this is what it held then" : "",
			writer->emphasis.plain);
}

/* The head of a view whose live bytes are memory in use. */
static void write_totals(const struct text_writer *writer, enum view_kind kind)
{
	const struct view_type *type = &view_types[kind];
	const struct view_snapshot *view = &writer->image->views[kind];
	const struct cost *cost = &view->cost;

	fprintf(writer->stream, "%s%s live in %s%s %s%s, peak %s%s",
		format_size(cost->live_bytes).text,
		text_margin(cost->live_bytes, cost->live_variance).text, about(cost->live_variance),
		format_count(cost->live_count).text, type->item, plural(cost->live_count),
		cost->total_variance > 0 ? "roughly " : "", format_size(cost->peak_bytes).text);
	text_put_history(writer, kind);
	if (cost->total_count)
		fprintf(writer->stream, "\n" STACK_INDENT "%s%s requested in %s%s %s%s",
			format_size(cost->total_bytes).text,
			text_margin(cost->total_bytes, cost->total_variance).text,
			about(cost->total_variance), format_count(cost->total_count).text,
			type->call, plural(cost->total_count));
	if (cost->total_count && type->has_blocks)
		fprintf(writer->stream, ", %.0f%% temporary",
			percent((double)cost->temporary_count, (double)cost->total_count));
	fputc('\n', writer->stream);
	if (!type->from_allocator)
		return;
	text_put_work(writer, cost, true);
	if (view->runtime_bytes)
		fprintf(writer->stream, STACK_INDENT "%s of it is held by the %s's own threads\n",
			format_size(view->runtime_bytes).text, runtime_kinds[view->runtime].name);
	write_probe_limits(writer);
}

/* The head of a view whose live bytes are address space. */
static void write_reserved_totals(const struct text_writer *writer, enum view_kind kind)
{
	const struct view_snapshot *view = &writer->image->views[kind];

	fputs("reserved   resident\n" STACK_INDENT, writer->stream);
	text_put_sizes(writer, view->cost.live_bytes, view->resident_bytes);
	fputs("mapped since tracing began", writer->stream);
	text_put_history(writer, kind);
	fputc('\n', writer->stream);
}

static void write_comparison(const struct text_writer *writer, enum view_kind kind)
{
	const struct view_snapshot *view = &writer->image->views[kind];

	fprintf(writer->stream, "%s: %s → %s live; %s → %s requested\n",
		format_change((int64_t)(view->cost.live_bytes - view->base.live_bytes)).text,
		format_size(view->base.live_bytes).text, format_size(view->cost.live_bytes).text,
		format_size(view->base.total_bytes).text, format_size(view->cost.total_bytes).text);
	if (!write_stacks(writer, kind))
		fputs(STACK_INDENT "no stack has changed\n", writer->stream);
}

static void write_older(const struct text_writer *writer, const struct part *part)
{
	const struct image_snapshot *image = writer->image;
	int64_t change =
		(int64_t)(part->resident_bytes - image->account.older_at_start[part->kind]);

	fputs(STACK_INDENT, writer->stream);
	text_put_sizes(writer, part->reserved_bytes, part->resident_bytes);
	fprintf(writer->stream, "%s: %s",
		image->facts.from_start ? "mapped by exec" : "before tracing",
		memory_kinds[part->kind].words);
	if (image->has_residency && change && !image->facts.from_start)
		fprintf(writer->stream, ", %s resident since", format_change(change).text);
	fputc('\n', writer->stream);
}

static void write_view(const struct text_writer *writer, enum view_kind kind)
{
	const struct view_type *type = &view_types[kind];
	const struct image_snapshot *image = writer->image;

	if (!image_has_view(image, kind))
		return;
	fprintf(writer->stream, "\n%s%s%s  ", writer->emphasis.strong, type->heading,
		writer->emphasis.plain);
	if (writer->snapshot->is_comparison) {
		write_comparison(writer, kind);
		return;
	}
	(type->is_reserved ? write_reserved_totals : write_totals)(writer, kind);

	bool has_stacks = write_stacks(writer, kind);

	if (type->from_allocator && has_stacks)
		text_put_older_growth(writer);
	else if (type->from_allocator)
		explain_empty_heap(writer, &image->views[kind].cost);
	else if (!has_stacks && image->views[kind].cost.live_bytes)
		fprintf(writer->stream,
			STACK_INDENT "no stack ranks by %s; --sort live shows them\n",
			sort_keys[writer->selection->sort].word);
	for (enum memory_kind part = 0; type->has_parts && part < MEMORY_KIND_COUNT; part++)
		if (image->before_tracing[part].reserved_bytes)
			write_older(writer, &image->before_tracing[part]);
}

static void write_accuracy(const struct text_writer *writer)
{
	const struct image_snapshot *image = writer->image;
	const struct view_snapshot *view = &image->views[image_main_view(image)];
	bool is_probed = view_types[image_main_view(image)].from_allocator;
	enum accuracy accuracy = image_accuracy(writer->snapshot, image);
	double whole = percent((double)view->whole_bytes, (double)view->cost.live_bytes);
	SCOPED char *lost = remark_losses(image_losses(image), image_has_unprobed_growth(image)),
		    *cost = remark_probe_cost(writer->snapshot, image);

	fprintf(writer->stream, "\n%s%s%s",
		accuracy == ACCURACY_EXACT ? "" : writer->emphasis.warning,
		accuracy_names[accuracy], writer->emphasis.plain);
	if (writer->snapshot->sample_rate > 1 && is_probed)
		fprintf(writer->stream, " (1 in %u allocations)", writer->snapshot->sample_rate);
	if (image->facts.sample_bytes && is_probed)
		fprintf(writer->stream, " (every %s; ± holds 95 times in 100)",
			format_size(image->facts.sample_bytes).text);
	fputs(lost, writer->stream);
	if (writer->snapshot->is_comparison) {
		fputc('\n', writer->stream);
		return;
	}
	if (view->cost.live_bytes)
		fprintf(writer->stream, " · %.4g%% of bytes have whole stacks",
			floor(10 * whole) / 10);
	fprintf(writer->stream, " · %s · allocbpf uses %s\n", is_probed ? cost : "no uprobes",
		format_size(writer->selection->own_memory).text);
}

/* The program's own file, if the first stack has a frame there without a name; or NULL. */
static const struct module_name *stripped_program(const struct selection *selection,
						  const struct selected_image *selected)
{
	const struct selected_view *view = &selected->views[selection_main_view(selection)];
	struct frame_cursor cursor = { .trace = view->row_count ? view->rows[0]->trace : NULL };
	struct shown_frame frame;

	while (frames_next(selection->snapshot->names, &cursor, &frame) && !frame_is_start(&frame))
		if (!frame.source->function && frame.module &&
		    frame_origin(&frame) == ORIGIN_PROGRAM)
			return frame.module;
	return NULL;
}

/* It is said only in the final report, and only if no note may give another reason for the lack. */
static void write_lack_of_names(FILE *stream, const struct selection *selection, size_t shown)
{
	const struct module_name *file = NULL;

	for (size_t i = 0;
	     selection->snapshot->final && !selection->note_count && !file && i < shown; i++)
		file = stripped_program(selection, &selection->images[i]);
	if (file)
		fprintf(stream,
			"note: %s lacks names; trace it with its debug package installed, or with "
			"--debug-dir or --debuginfod\n",
			path_name(file->path));
}

void text_write(FILE *stream, const struct selection *selection, const struct report_style *style)
{
	const struct snapshot *snapshot = selection->snapshot;
	struct text_writer writer = { stream, selection, snapshot, style,
				      .emphasis = style->colour ? in_colour : without_colour };
	SCOPED char *left_out = remark_left_out(snapshot);
	size_t shown = selection->image_count;

	if (snapshot->ranks_processes && selection->top)
		shown = MIN(shown, selection->top);
	for (size_t i = 0; i < shown && !ferror(stream); i++) {
		writer.image = selection->images[i].image;
		writer.selected = &selection->images[i];
		fputs(i ? "\n" : "", stream);
		write_heading(&writer);
		write_view(&writer, image_leading_view(writer.image));
		for_each_view(view)
			if (view != image_leading_view(writer.image))
				write_view(&writer, view);
		write_accuracy(&writer);
	}
	if (shown < selection->image_count)
		fprintf(stream, "\n… and %s smaller process%s\n",
			format_count(selection->image_count - shown).text,
			selection->image_count - shown == 1 ? "" : "es");
	if (!selection->image_count)
		fprintf(stream, "%s  no process matches\n",
			format_date(snapshot->wall_time, "%T").text);
	if (left_out)
		fprintf(stream, "note: %s\n", left_out);
	for (size_t i = 0; i < selection->note_count; i++)
		fprintf(stream, "note: %s\n", selection->notes[i]);
	write_lack_of_names(stream, selection, shown);
	fputc('\n', stream);
}
