/* The report for people: what holds the memory, and how far to trust that. */
#include "user/base/text.h"
#include "user/report/origin.h"
#include "user/report/remarks.h"
#include "user/report/text_page.h"

#include <math.h>
#include <string.h>

#define MANY_STACKS 20

static void write_ending(const struct page *page)
{
	SCOPED char *ending = remark_ending(page->image->facts.ending);

	if (ending)
		fprintf(page->stream, "%s%s%s; this is what it held then\n", page->emphasis.warning,
			ending, page->emphasis.plain);
}

static void write_unprobed_growth(const struct page *page)
{
	SCOPED char *growth = remark_unprobed_growth(page->image);

	if (growth)
		fprintf(page->stream, "%swarning: %s%s\n", page->emphasis.warning, growth,
			page->emphasis.plain);
}

static struct figure format_date(time_t time, const char *format)
{
	struct figure figure;
	struct tm calendar;

	strftime(figure.text, sizeof(figure.text), format, localtime_r(&time, &calendar));
	return figure;
}

static void write_heading(const struct page *page)
{
	static const char *const presence[] = { "", "  only in the base", "  not in the base" };
	const struct snapshot *snapshot = page->snapshot;
	const struct image_facts *facts = &page->image->facts;
	SCOPED char *name = text_printable(facts->name), *service = text_printable(facts->service);

	if (snapshot->is_comparison)
		fprintf(page->stream, "%s → ", format_date(snapshot->base_time, "%F %T").text);
	fprintf(page->stream, "%s  %spid %d %s%s%s%s",
		format_date(snapshot->wall_time, snapshot->is_comparison ? "%F %T" : "%T").text,
		page->emphasis.strong, facts->pid, name, page->emphasis.plain,
		*service ? " in " : "", service);
	if (snapshot->is_comparison) {
		fprintf(page->stream, "%s\n", presence[page->image->compared]);
		page_write_rss_comparison(page);
		return;
	}
	fprintf(page->stream, "  %s%s%s%s\n",
		format_time(image_duration(snapshot, page->image)).text,
		*facts->allocators ? "  " : "", facts->allocators,
		snapshot->final ? "  (final)" : "");
	write_unprobed_growth(page);
	write_ending(page);
	page_write_rss(page);
}

static void write_left_out(const struct page *page, const struct left_out *rows, const char *how,
			   const char *advice)
{
	if (rows->count)
		fprintf(page->stream, " … %s %sstack%s, %s%s\n", format_count(rows->count).text,
			how, plural(rows->count), page_value(page, (int64_t)rows->value).text,
			advice);
}

/* Whether the rows that are shown are too little of the whole to be the answer. */
static bool is_scattered(const struct page *page, enum view_kind kind)
{
	const struct view_snapshot *view = &page->image->views[kind];

	return !page->snapshot->is_comparison && view->below_top.count >= MANY_STACKS &&
	       view->below_top.value >
		       ((uint64_t)page_total(page, kind) - view->filtered.value) / 2;
}

/* For a report whose figures are sums or changes, which cannot be right without every stack. */
static void write_folded(const struct page *page, const struct folded *folded)
{
	const struct snapshot *snapshot = page->snapshot;
	struct snapshot plain = { .sort = snapshot->sort };
	struct page unsigned_page = { .snapshot = &plain, .image = page->image };
	struct figure value = page_value(&unsigned_page, (int64_t)folded->value);
	struct figure base_value = page_value(&unsigned_page, (int64_t)folded->base_value);

	if (!folded->value && !folded->base_value)
		return;
	if (snapshot->is_comparison)
		fprintf(page->stream,
			" %s… these changes leave out folded stacks, %s → %s: a stack that only "
			"one "
			"profile folded seems new or gone%s\n",
			page->emphasis.warning, base_value.text, value.text, page->emphasis.plain);
	else if (snapshot->matches_stacks || page->style->tree)
		fprintf(page->stream,
			" %s… these sums leave out %s in folded stacks, which may belong to any of "
			"them; raise --max-memory%s\n",
			page->emphasis.warning, value.text, page->emphasis.plain);
}

/* Returns whether any has what they are ranked by, shown or not. */
static bool write_stacks(const struct page *page, enum view_kind kind)
{
	const struct view_snapshot *view = &page->image->views[kind];
	bool any = (page->style->tree ? page_write_tree : page_write_rows)(page, kind);

	write_left_out(page, &view->below_top, "more ",
		       is_scattered(page, kind) ? "; --tree sums them by where they allocate" : "");
	if (!any && view->filtered.count)
		fprintf(page->stream, STACK_INDENT "no stack matches%s\n",
			page->snapshot->selects_threads
				? "; threads are matched as reports show them, without digits"
				: "");
	write_left_out(page, &view->filtered, "filtered ", "");
	page_write_shrinking(page, kind);
	write_folded(page, &view->folded);
	return any || view->filtered.count;
}

static void explain_idle_heap(const struct page *page)
{
	const struct image_snapshot *image = page->image;
	uint64_t older = image->before_tracing[MEMORY_ALLOCATOR].resident_bytes;

	if (image_has_unprobed_growth(image)) {
		fputs(STACK_INDENT "no block was seen in the allocators that are probed\n",
		      page->stream);
		page_write_older_growth(page);
		return;
	}
	fprintf(page->stream, STACK_INDENT "nothing%s was %s since tracing began\n",
		page->snapshot->sizes_limited ? " of the sizes asked for" : "",
		image->facts.sample_bytes ? "sampled" : "allocated");
	if (image->facts.from_start)
		return;
	fputs(STACK_INDENT "older blocks cannot be seen", page->stream);
	if (image->has_residency && older)
		fprintf(page->stream, "; the allocator has %s resident from before",
			format_size(older).text);
	fputc('\n', page->stream);
	if (page_write_older_growth(page))
		return;
	if (image->has_untraced_children)
		fputs(STACK_INDENT "its children are not traced; the note below names them\n",
		      page->stream);
	else if (!image->facts.ended && !image->facts.probes_off && !image->facts.sample_bytes)
		fputs(STACK_INDENT
		      "give it work to do, or trace it from its start: allocbpf -- COMMAND\n",
		      page->stream);
}

/* One time in twenty, live blocks of this many times the sampling distance get no sample. */
#define UNSEEN_SAMPLES 3

static void explain_empty_heap(const struct page *page)
{
	static const char *const nothing_of[SORT_KEY_COUNT] = {
		[SORT_GROWTH] = "no stack is known to be growing",
		[SORT_TEMPORARY] = "no block was short-lived",
		[SORT_RESIDENT] = "no block is known to be resident",
		[SORT_TIME] = "no sample found the allocator at work",
	};
	const struct cost *cost = &page->image->views[VIEW_HEAP].cost;
	const uint64_t sample_bytes = page->image->facts.sample_bytes;

	if (!cost->total_count) {
		explain_idle_heap(page);
		return;
	}
	fputs(STACK_INDENT, page->stream);
	if (nothing_of[page->snapshot->sort])
		fprintf(page->stream, "%s\n", nothing_of[page->snapshot->sort]);
	else if (sample_bytes)
		fprintf(page->stream,
			"no sampled block is live%s; up to about %s could be unseen\n",
			page->snapshot->min_age ? " and old enough" : "",
			format_size(UNSEEN_SAMPLES * sample_bytes).text);
	else if (page->snapshot->min_age)
		fprintf(page->stream, "every block was freed, or is younger than %s\n",
			format_time(page->snapshot->min_age).text);
	else
		fputs("every block was freed; --sort total shows who allocated them\n",
		      page->stream);
	if (!page_write_older_growth(page) && page->snapshot->sort == SORT_GROWTH)
		page_write_rss_growth(page);
}

static void write_heap(const struct page *page)
{
	const struct image_facts *facts = &page->image->facts;
	const struct view_snapshot *heap = &page->image->views[VIEW_HEAP];
	const struct cost *cost = &heap->cost;
	SCOPED char *span = remark_heap_span(page->snapshot, page->image);

	fprintf(page->stream, "\n%sHEAP%s  %s%s live in %s%s block%s, peak %s%s",
		page->emphasis.strong, page->emphasis.plain, format_size(cost->live_bytes).text,
		page_margin(cost->live_bytes, cost->live_variance).text, about(cost->live_variance),
		format_count(cost->live_count).text, plural(cost->live_count),
		cost->total_variance > 0 ? "roughly " : "", format_size(cost->peak_bytes).text);
	page_write_course(page, VIEW_HEAP);
	fputc('\n', page->stream);
	if (cost->total_count)
		fprintf(page->stream,
			STACK_INDENT "%s%s requested in %s%s call%s, %.0f%% temporary\n",
			format_size(cost->total_bytes).text,
			page_margin(cost->total_bytes, cost->total_variance).text,
			about(cost->total_variance), format_count(cost->total_count).text,
			plural(cost->total_count),
			percent((double)cost->temporary_count, (double)cost->total_count));
	page_write_work(page, cost, true);
	if (heap->jvm_bytes)
		fprintf(page->stream, STACK_INDENT "%s of it is held by the JVM's own threads\n",
			format_size(heap->jvm_bytes).text);
	if (facts->untraced)
		fprintf(page->stream,
			STACK_INDENT "%s went untraced, from the loading of an allocator until its "
				     "probes were placed\n",
			format_time(facts->untraced).text);
	if (span)
		fprintf(page->stream, STACK_INDENT "%s%s%s%s\n", page->emphasis.warning, span,
			facts->probes_off ? "; this is what it held then" : "",
			page->emphasis.plain);
	if (write_stacks(page, VIEW_HEAP))
		page_write_older_growth(page);
	else
		explain_empty_heap(page);
}

static void write_comparison(const struct page *page, enum view_kind kind)
{
	const struct view_snapshot *view = &page->image->views[kind];

	fprintf(page->stream, "\n%s%s%s  %s: %s → %s live; %s → %s requested\n",
		page->emphasis.strong, kind == VIEW_HEAP ? "HEAP" : "PAGES", page->emphasis.plain,
		format_change((int64_t)(view->cost.live_bytes - view->base.live_bytes)).text,
		format_size(view->base.live_bytes).text, format_size(view->cost.live_bytes).text,
		format_size(view->base.total_bytes).text, format_size(view->cost.total_bytes).text);
	if (!write_stacks(page, kind))
		fputs(STACK_INDENT "no stack has changed\n", page->stream);
}

static void write_older(const struct page *page, const struct part *part)
{
	const struct image_snapshot *image = page->image;
	int64_t change =
		(int64_t)(part->resident_bytes - image->account.older_at_start[part->kind]);

	fputs(STACK_INDENT, page->stream);
	page_write_sizes(page, part->reserved_bytes, part->resident_bytes);
	fprintf(page->stream, "%s: %s",
		image->facts.from_start ? "mapped by exec" : "before tracing",
		memory_kind_words(part->kind));
	if (image->account.knows_older && change && !image->facts.from_start)
		fprintf(page->stream, ", %s resident since", format_change(change).text);
	fputc('\n', page->stream);
}

static void write_pages(const struct page *page)
{
	const struct view_snapshot *pages = &page->image->views[VIEW_PAGES];

	fprintf(page->stream, "\n%sPAGES%s  reserved   resident\n" STACK_INDENT,
		page->emphasis.strong, page->emphasis.plain);
	page_write_sizes(page, pages->cost.live_bytes, pages->resident_bytes);
	fputs("mapped since tracing began", page->stream);
	page_write_course(page, VIEW_PAGES);
	fputc('\n', page->stream);
	if (!write_stacks(page, VIEW_PAGES) && pages->cost.live_bytes)
		fprintf(page->stream, STACK_INDENT "no stack ranks by %s; --sort live shows them\n",
			sort_key_word(page->snapshot->sort));
	for (enum memory_kind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
		if (page->image->before_tracing[kind].reserved_bytes)
			write_older(page, &page->image->before_tracing[kind]);
}

static void write_view(const struct page *page, enum view_kind view)
{
	if (!image_has_view(page->image, view))
		return;
	if (page->snapshot->is_comparison)
		write_comparison(page, view);
	else
		(view == VIEW_HEAP ? write_heap : write_pages)(page);
}

/* The view that shows the growth comes first. */
static void write_views(const struct page *page)
{
	bool pages_first = image_has_unprobed_growth(page->image);

	write_view(page, pages_first ? VIEW_PAGES : VIEW_HEAP);
	write_view(page, pages_first ? VIEW_HEAP : VIEW_PAGES);
}

static void write_trust(const struct page *page)
{
	const struct image_snapshot *image = page->image;
	const struct view_snapshot *view =
		&image->views[image_has_view(image, VIEW_HEAP) ? VIEW_HEAP : VIEW_PAGES];
	enum accuracy accuracy = image_accuracy(page->snapshot, image);
	SCOPED char *lost = remark_losses(image_losses(image), image_has_unprobed_growth(image)),
		    *cost = remark_probe_cost(page->snapshot, image);

	fprintf(page->stream, "\n%s%s%s", accuracy == ACCURACY_EXACT ? "" : page->emphasis.warning,
		accuracy_name(accuracy), page->emphasis.plain);
	if (page->snapshot->sample_rate > 1 && image_has_view(image, VIEW_HEAP))
		fprintf(page->stream, " (1 in %u allocations)", page->snapshot->sample_rate);
	if (image->facts.sample_bytes && image_has_view(image, VIEW_HEAP))
		fprintf(page->stream, " (every %s; ± holds 95 times in 100)",
			format_size(image->facts.sample_bytes).text);
	fputs(lost, page->stream);
	if (page->snapshot->is_comparison) {
		fputc('\n', page->stream);
		return;
	}
	if (view->cost.live_bytes)
		fprintf(page->stream, " · %.4g%% of bytes have whole stacks",
			floor(10 *
			      percent((double)view->whole_bytes, (double)view->cost.live_bytes)) /
				10);
	fprintf(page->stream, " · %s · allocbpf uses %s\n",
		image_has_view(image, VIEW_HEAP) ? cost : "no uprobes",
		format_size(page->snapshot->own_memory).text);
}

/* The program's own file, if the first stack has a frame there without a name; or NULL. */
static const struct module_name *stripped_program(const struct snapshot *snapshot,
						  const struct image_snapshot *image)
{
	const struct view_snapshot *view = &image->views[snapshot_main_view(snapshot)];
	struct frame_cursor cursor = { .trace = view->row_count ? view->rows->trace : NULL };
	struct shown_frame frame;

	while (frames_next(snapshot->names, &cursor, &frame) && !frame_is_start(&frame))
		if (!frame.source->function && frame.module &&
		    frame_origin(&frame) == ORIGIN_PROGRAM)
			return frame.module;
	return NULL;
}

/* Once, at the end, and not where a note may have another reason for it. */
static void write_lack_of_names(FILE *stream, const struct snapshot *snapshot, size_t shown)
{
	const struct module_name *file = NULL;

	for (size_t i = 0; snapshot->final && !snapshot->note_count && !file && i < shown; i++)
		file = stripped_program(snapshot, &snapshot->images[i]);
	if (file)
		fprintf(stream,
			"note: %s lacks names; trace it with its debug package installed, or with "
			"--debug-dir or --debuginfod\n",
			path_name(file->path));
}

void text_write(FILE *stream, const struct snapshot *snapshot, const struct report_style *style)
{
	struct page page = { stream, snapshot, style, emphasis_for(style), NULL };
	SCOPED char *left_out = remark_left_out(snapshot);
	size_t shown = snapshot->image_count;

	if (snapshot->ranks_processes && snapshot->top)
		shown = MIN(shown, snapshot->top);
	for (size_t i = 0; i < shown && !ferror(stream); i++) {
		page.image = &snapshot->images[i];
		fputs(i ? "\n" : "", stream);
		write_heading(&page);
		write_views(&page);
		write_trust(&page);
	}
	if (shown < snapshot->image_count)
		fprintf(stream, "\n… and %s smaller process%s\n",
			format_count(snapshot->image_count - shown).text,
			snapshot->image_count - shown == 1 ? "" : "es");
	if (!snapshot->image_count)
		fprintf(stream, "%s  no process matches\n",
			format_date(snapshot->wall_time, "%T").text);
	if (left_out)
		fprintf(stream, "note: %s\n", left_out);
	for (size_t i = 0; i < snapshot->note_count; i++)
		fprintf(stream, "note: %s\n", snapshot->notes[i]);
	write_lack_of_names(stream, snapshot, shown);
	fputc('\n', stream);
}
