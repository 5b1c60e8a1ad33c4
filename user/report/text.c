/* The report for people: what holds the memory, and how far to trust that. */
#include "user/base/text.h"
#include "user/base/units.h"
#include "user/report/text_stack.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define HEAP_STACK_LINES 20
#define PAGES_STACK_LINES 12

struct page {
	FILE *stream;
	const struct snapshot *snapshot;
	const struct report_style *style;
	struct emphasis emphasis;
	const struct image_snapshot *image;
};

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

static void write_ending(const struct page *page)
{
	struct ending ending = page->image->facts.ending;

	if (ending.reason == END_NOT_YET)
		return;
	fprintf(page->stream, "%s", page->emphasis.warning);
	if (ending.reason == END_EXIT)
		fprintf(page->stream, "exited with status %d", ending.code);
	else if (ending.reason == END_SIGNAL && sigabbrev_np(ending.code))
		fprintf(page->stream, "killed by SIG%s", sigabbrev_np(ending.code));
	else if (ending.reason == END_SIGNAL)
		fprintf(page->stream, "killed by signal %d", ending.code);
	else if (ending.reason == END_OOM)
		fputs("killed by the kernel, for want of memory", page->stream);
	else
		fputs(ending.reason == END_EXEC ? "replaced by exec" : "ended", page->stream);
	fprintf(page->stream, "%s; this is what it held then\n", page->emphasis.plain);
}

static void write_account(const struct page *page)
{
	const struct image_snapshot *image = page->image;
	const struct rss_account *account = &image->account;

	if (!image->has_residency) {
		if (!image->facts.ended)
			fprintf(page->stream, "RSS %s\n", format_size(image->facts.rss_bytes).text);
		return;
	}
	fprintf(page->stream, "RSS %s → %s: ", format_size(account->rss_at_start).text,
		format_size(image->facts.rss_bytes).text);
	if (image_has_view(image, VIEW_HEAP))
		fprintf(page->stream, "heap %s, allocator slack %s",
			format_change(account->heap).text, format_change(account->allocator).text);
	else
		fprintf(page->stream, "allocator %s", format_change(account->allocator).text);
	fprintf(page->stream, ", mappings %s, files %s, unexplained %s\n",
		format_change(account->mappings).text, format_change(account->files).text,
		format_change(account->unexplained).text);

	uint64_t live = image->views[VIEW_HEAP].cost.live_bytes;
	uint64_t absent = live - MIN(live, (uint64_t)account->heap);

	if (absent > MIB && absent > live / 20)
		fprintf(page->stream,
			"%s of the live heap is not resident: never touched, or swapped out\n",
			format_size(absent).text);
}

static uint64_t traced_time(const struct page *page)
{
	return snapshot_elapsed(page->snapshot, image_traced_until(page->snapshot, page->image)) -
	       snapshot_elapsed(page->snapshot, page->image->facts.began);
}

static void write_heading(const struct page *page)
{
	const struct image_facts *facts = &page->image->facts;
	SCOPED char *name = text_printable(facts->name);
	struct tm calendar;
	char time[16];

	strftime(time, sizeof(time), "%T", localtime_r(&page->snapshot->wall_time, &calendar));
	fprintf(page->stream, "%s  %spid %d %s%s  %s%s%s%s\n", time, page->emphasis.strong,
		facts->pid, name, page->emphasis.plain, format_time(traced_time(page)).text,
		*facts->allocators ? "  " : "", facts->allocators,
		page->snapshot->final ? "  (final)" : "");
	write_ending(page);
	write_account(page);
}

static void write_heap_figures(const struct page *page, const struct row *row)
{
	const struct cost *all = &page->image->views[VIEW_HEAP].cost, *cost = &row->cost;
	enum sort_key sort = page->snapshot->sort;
	bool total = sort == SORT_TOTAL;
	uint64_t count = total ? cost->total_count : cost->live_count;

	fprintf(page->stream, "%s%9s%s %3.0f%%  %s %s%s", page->emphasis.strong,
		format_size(total ? cost->total_bytes : cost->live_bytes).text,
		page->emphasis.plain, percent(cost_by(cost, sort), cost_by(all, sort)),
		format_count(count).text, total ? "call" : "block", plural(count));
	if (total)
		fprintf(page->stream, ", %s live", format_size(cost->live_bytes).text);
	else if (cost->live_count == cost->total_count)
		fputs(", none freed", page->stream);
	else
		fprintf(page->stream, " of %s allocated", format_count(cost->total_count).text);
}

static void write_sizes(const struct page *page, uint64_t reserved, uint64_t resident)
{
	fprintf(page->stream, "%s%9s%s  %9s  ", page->emphasis.strong, format_size(reserved).text,
		page->emphasis.plain,
		page->image->has_residency ? format_size(resident).text : "-");
}

static void write_pages_figures(const struct page *page, const struct row *row)
{
	write_sizes(page, row->cost.live_bytes, row->resident_bytes);
	if (row->part_count) {
		SCOPED char *path = text_printable(row->parts->file ? row->parts->file->path : "");

		fprintf(page->stream, "%s%s%s", memory_kind_words(row->parts->kind),
			*path ? " " : "", path);
		if (row->part_count > 1)
			fprintf(page->stream, " and %u more", row->part_count - 1);
		fputs(", ", page->stream);
	}
	fprintf(page->stream, "%s call%s", format_count(row->cost.total_count).text,
		plural(row->cost.total_count));
	if (page->snapshot->sort == SORT_TOTAL)
		fprintf(page->stream, " for %s", format_size(row->cost.total_bytes).text);
}

static void write_thread(const struct page *page, const struct trace *trace)
{
	struct trace process;
	SCOPED char *name = text_printable(trace->thread);

	trace_set_thread(&process, page->image->facts.name);
	if (trace->owner == OWNER_JVM)
		fprintf(page->stream, "  in the JVM's own thread %s", name);
	else if (strcmp(trace->thread, process.thread) != 0)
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

/* Returns how many it showed. */
static size_t write_rows(const struct page *page, enum view_kind kind)
{
	const struct view_snapshot *view = &page->image->views[kind];
	enum sort_key sort = page->snapshot->sort;
	size_t shown = 0;

	for (; shown < view->row_count && cost_by(&view->rows[shown].cost, sort); shown++) {
		const struct row *row = &view->rows[shown];

		fprintf(page->stream, " #%-3zu ", shown + 1);
		(kind == VIEW_HEAP ? write_heap_figures : write_pages_figures)(page, row);
		if (!row->trace) {
			fputs("\n" STACK_INDENT
			      "[other stacks, which there was no room to keep apart]\n",
			      page->stream);
			continue;
		}
		write_thread(page, row->trace);
		fputc('\n', page->stream);
		text_write_stack(page->stream, page->snapshot->names, row->trace, page->style,
				 kind == VIEW_HEAP ? HEAP_STACK_LINES : PAGES_STACK_LINES);
		write_blocks(page, row);
	}
	if (view->hidden_count)
		fprintf(page->stream, " … %s more stack%s, %s\n",
			format_count(view->hidden_count).text, plural(view->hidden_count),
			format_size(sort == SORT_TOTAL ? view->hidden.total_bytes
						       : view->hidden.live_bytes)
				.text);
	return shown;
}

static void explain_empty_heap(const struct page *page)
{
	const struct cost *cost = &page->image->views[VIEW_HEAP].cost;

	fputs(STACK_INDENT, page->stream);
	if (!cost->total_count)
		fprintf(page->stream,
			"nothing%s was allocated since tracing began; older blocks cannot be "
			"seen\n",
			page->snapshot->sizes_limited ? " of the sizes asked for" : "");
	else if (page->snapshot->threads_selected)
		fputs("no stack to show is from a matching thread; names are matched as reports "
		      "show them, without digits\n",
		      page->stream);
	else if (page->snapshot->min_age)
		fprintf(page->stream, "every block was freed, or is younger than %s\n",
			format_time(page->snapshot->min_age).text);
	else
		fputs("every block was freed; --sort total shows who allocated them\n",
		      page->stream);
}

static void write_heap(const struct page *page)
{
	const struct view_snapshot *heap = &page->image->views[VIEW_HEAP];
	uint64_t untraced = page->image->facts.untraced;

	fprintf(page->stream,
		"\n%sHEAP%s  %s live in %s block%s, peak %s; %s requested in %s call%s\n",
		page->emphasis.strong, page->emphasis.plain,
		format_size(heap->cost.live_bytes).text, format_count(heap->cost.live_count).text,
		plural(heap->cost.live_count), format_size(heap->peak_bytes).text,
		format_size(heap->cost.total_bytes).text, format_count(heap->cost.total_count).text,
		plural(heap->cost.total_count));
	if (heap->jvm_bytes)
		fprintf(page->stream, STACK_INDENT "%s of it is held by the JVM's own threads\n",
			format_size(heap->jvm_bytes).text);
	if (untraced)
		fprintf(page->stream,
			STACK_INDENT "%s went untraced, from the loading of an allocator until its "
				     "probes were placed\n",
			format_time(untraced).text);
	if (!write_rows(page, VIEW_HEAP))
		explain_empty_heap(page);
}

static void write_pages(const struct page *page)
{
	const struct view_snapshot *pages = &page->image->views[VIEW_PAGES];

	fprintf(page->stream, "\n%sPAGES%s  reserved   resident\n" STACK_INDENT,
		page->emphasis.strong, page->emphasis.plain);
	write_sizes(page, pages->cost.live_bytes, pages->resident_bytes);
	fputs("mapped since tracing began\n", page->stream);
	write_rows(page, VIEW_PAGES);
	for (enum memory_kind kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
		const struct part *part = &page->image->before_tracing[kind];

		if (!part->reserved_bytes)
			continue;
		fputs(STACK_INDENT, page->stream);
		write_sizes(page, part->reserved_bytes, part->resident_bytes);
		fprintf(page->stream, "before tracing: %s\n", memory_kind_words(kind));
	}
}

static void write_losses(const struct page *page, const struct losses *losses)
{
	const char *separator = ": ";

	for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
		if (!losses->counts[loss])
			continue;
		fprintf(page->stream, "%s%s %s", separator, format_count(losses->counts[loss]).text,
			loss_kinds[loss].words);
		separator = ", ";
	}
}

static void write_trust(const struct page *page)
{
	const struct image_snapshot *image = page->image;
	const struct view_snapshot *view =
		&image->views[image_has_view(image, VIEW_HEAP) ? VIEW_HEAP : VIEW_PAGES];
	struct losses losses = image_losses(image);
	enum accuracy accuracy = image_accuracy(page->snapshot, image);
	double share = percent(image->facts.probe_time, traced_time(page));

	fprintf(page->stream, "\n%s%s%s", accuracy == ACCURACY_EXACT ? "" : page->emphasis.warning,
		accuracy_name(accuracy), page->emphasis.plain);
	if (page->snapshot->sample_rate > 1)
		fprintf(page->stream, " (1 in %u allocations)", page->snapshot->sample_rate);
	write_losses(page, &losses);
	if (accuracy == ACCURACY_LOSSY)
		fputs(", so leaks may be false", page->stream);
	if (view->cost.live_bytes)
		fprintf(page->stream, " · %.4g%% of bytes have whole stacks",
			floor(10 * percent(view->whole_bytes, view->cost.live_bytes)) / 10);
	if (!image_has_view(image, VIEW_HEAP))
		fputs(" · no uprobes", page->stream);
	else if (share < 1)
		fputs(" · probes cost under 1% of a core", page->stream);
	else
		fprintf(page->stream, " · probes cost about %.0f%% of a core", share);
	fprintf(page->stream, " · allocbpf uses %s\n",
		format_size(page->snapshot->own_memory).text);
}

void text_write(FILE *stream, const struct snapshot *snapshot, const struct report_style *style)
{
	struct page page = { stream, snapshot, style, emphasis_for(style), NULL };
	uint64_t left_out = snapshot->losses.counts[LOSS_PROCESSES];

	for (size_t i = 0; i < snapshot->image_count && !ferror(stream); i++) {
		page.image = &snapshot->images[i];
		fputs(i ? "\n" : "", stream);
		write_heading(&page);
		if (image_has_view(page.image, VIEW_HEAP))
			write_heap(&page);
		if (image_has_view(page.image, VIEW_PAGES))
			write_pages(&page);
		write_trust(&page);
	}
	if (left_out)
		fprintf(stream, "note: %s %s\n", format_count(left_out).text,
			loss_kinds[LOSS_PROCESSES].words);
	for (size_t i = 0; i < snapshot->note_count; i++)
		fprintf(stream, "note: %s\n", snapshot->notes[i]);
	fputc('\n', stream);
}
