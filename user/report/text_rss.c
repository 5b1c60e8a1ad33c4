/* What the text report says of a process's RSS. */
#include "user/report/remarks.h"
#include "user/report/text_page.h"

/* A change of less is not worth a sentence. */
#define NOTABLE_BYTES ((int64_t)MIB)

/* Of a process that ended at once, nothing was read that would mean anything. */
static void write_highest_rss(const struct page *page)
{
	const struct image_snapshot *image = page->image;
	const struct timeline *timeline = &image->timeline;
	uint64_t highest = image->facts.rss_bytes;

	for (size_t i = 0; i < timeline->count; i++)
		highest = MAX(highest, timeline->points[i].rss_bytes);
	if (highest > timeline->points->rss_bytes &&
	    (!image->has_residency || highest - image->facts.rss_bytes >= NOTABLE_BYTES))
		fprintf(page->stream, "RSS %s at the highest that was read\n",
			format_size(highest).text);
}

static void end_with_swap(const struct page *page, uint64_t before)
{
	uint64_t after = page->image->facts.swap_bytes;

	if (before || after)
		fprintf(page->stream, "; swap %s, to %s",
			format_change((int64_t)(after - before)).text, format_size(after).text);
	fputc('\n', page->stream);
}

static void write_terms(const struct page *page)
{
	const struct image_snapshot *image = page->image;
	const struct rss_account *account = &image->account;

	if (!(account->heap || account->allocator || account->mappings || account->shared ||
	      account->files || account->unexplained)) {
		fprintf(page->stream, "RSS %s, unchanged",
			format_size(image->facts.rss_bytes).text);
		return;
	}
	fprintf(page->stream, "RSS %s → %s: ", format_size(account->start.rss_bytes).text,
		format_size(image->facts.rss_bytes).text);
	if (image_accounts_for_heap(image))
		fprintf(page->stream, "heap %s, allocator slack %s",
			format_change(account->heap).text, format_change(account->allocator).text);
	else
		fprintf(page->stream, "allocator %s", format_change(account->allocator).text);
	fprintf(page->stream, ", mappings %s", format_change(account->mappings).text);
	if (account->shared)
		fprintf(page->stream, " (shared %s)", format_change(account->shared).text);
	fprintf(page->stream, ", files %s, unexplained %s", format_change(account->files).text,
		format_change(account->unexplained).text);
}

static void write_absent_heap(const struct page *page)
{
	const struct image_snapshot *image = page->image;
	const struct view_snapshot *heap = &image->views[VIEW_HEAP];
	uint64_t live = heap->cost.live_bytes;
	/* A profile that an earlier release saved has only the account. */
	uint64_t resident = heap->resident_bytes ?: (uint64_t)MAX(image->account.heap, 0);
	/* What has become resident since the scan may all be in blocks. */
	uint64_t absent = live - MIN(live, resident + (uint64_t)MAX(image->account.unexplained, 0));

	if (!image_accounts_for_heap(image) || !image_knows_residency(image) || absent <= MIB ||
	    absent <= live / 20)
		return;
	fprintf(page->stream, "%s of the live heap is not resident: ", format_size(absent).text);
	if (heap->swapped_bytes)
		fprintf(page->stream, "%s is swapped out, and any more was never touched\n",
			format_size(heap->swapped_bytes).text);
	else
		fputs("never touched, or swapped out\n", page->stream);
}

void page_write_rss(const struct page *page)
{
	const struct image_snapshot *image = page->image;
	SCOPED char *age = remark_scan_age(image);

	if (image->has_residency) {
		write_terms(page);
		end_with_swap(page, image->account.start.swap_bytes);
		if (age)
			fprintf(page->stream, "%s\n", age);
		write_absent_heap(page);
	} else if (!image->facts.ended) {
		fprintf(page->stream, "RSS %s", format_size(image->facts.rss_bytes).text);
		if (image->facts.swap_bytes)
			fprintf(page->stream, "; swap %s",
				format_size(image->facts.swap_bytes).text);
		fputc('\n', page->stream);
	}
	if (image->facts.ended)
		write_highest_rss(page);
}

void page_write_rss_comparison(const struct page *page)
{
	const struct memory_size *before = &page->image->base.size;
	const struct memory_size after = facts_size(&page->image->facts);
	SCOPED char *uncovered = remark_uncovered(page->image);

	if (page->image->compared != IN_BOTH)
		return;
	fprintf(page->stream, "RSS %s: %s → %s",
		format_change((int64_t)(after.rss_bytes - before->rss_bytes)).text,
		format_size(before->rss_bytes).text, format_size(after.rss_bytes).text);
	if (memory_size_has_parts(before) && memory_size_has_parts(&after))
		fprintf(page->stream, "; anonymous %s, shared %s, files %s",
			format_change((int64_t)(after.anonymous_bytes - before->anonymous_bytes))
				.text,
			format_change((int64_t)(after.shared_bytes - before->shared_bytes)).text,
			format_change((int64_t)(memory_size_of_files(&after) -
						memory_size_of_files(before)))
				.text);
	end_with_swap(page, before->swap_bytes);
	if (uncovered)
		fprintf(page->stream,
			"%s%s; no stack has what was allocated then, so compare two profiles of "
			"one "
			"trace%s\n",
			page->emphasis.warning, uncovered, page->emphasis.plain);
}

bool page_write_older_growth(const struct page *page)
{
	const struct image_snapshot *image = page->image;
	int64_t growth = image->account.older_blocks;

	/* Once realloc has moved such a block it has a stack, and a row of its own. */
	if (!image->has_residency || growth < NOTABLE_BYTES ||
	    image->before_tracing[MEMORY_ALLOCATOR].resident_bytes <
		    image->account.older_at_start[MEMORY_ALLOCATOR] + NOTABLE_BYTES)
		return false;
	fprintf(page->stream,
		STACK_INDENT
		"blocks older than the trace are being filled: %s resident\n" STACK_INDENT
		"for their stacks, trace it from its start: allocbpf -- COMMAND\n",
		format_change(growth).text);
	return true;
}

bool page_write_rss_growth(const struct page *page)
{
	const struct rss_account *account = &page->image->account;
	const struct {
		int64_t change;
		const char *where;
	} places[] = {
		{ account->heap, "the live blocks; --sort resident shows whose they are" },
		{ account->allocator, "the allocator's slack; --sort peak shows what filled it" },
		{ account->mappings, "mappings, which the pages view shows" },
		{ account->swap, "swap" },
	}, *largest = places;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (places[i].change > largest->change)
			largest = &places[i];
	if (!page->image->has_residency || largest->change < NOTABLE_BYTES)
		return false;
	fprintf(page->stream, STACK_INDENT "but memory in use has grown by %s in %s\n",
		format_size(largest->change).text, largest->where);
	return true;
}
