/* What the text report says of a process's RSS. */
#include "user/report/remarks.h"
#include "user/report/text_writer.h"

/* A change of less is not worth a sentence. */
#define NOTABLE_BYTES ((int64_t)MIB)

/* A process that ended at once has only its first reading, which is not worth showing. */
static void write_highest_rss(const struct text_writer *writer)
{
	const struct image_snapshot *image = writer->image;
	const struct timeline *timeline = &image->timeline;
	uint64_t highest = image->facts.size.rss_bytes;

	for (size_t i = 0; i < timeline->count; i++)
		highest = MAX(highest, timeline->points[i].rss_bytes);
	if (highest > timeline->points->rss_bytes &&
	    (!image->has_residency || highest - image->facts.size.rss_bytes >= NOTABLE_BYTES))
		fprintf(writer->stream, "RSS %s at the highest that was read\n",
			format_size(highest).text);
}

static void end_with_swap(const struct text_writer *writer, uint64_t before)
{
	uint64_t after = writer->image->facts.size.swap_bytes;

	if (before || after)
		fprintf(writer->stream, "; swap %s, to %s",
			format_change((int64_t)(after - before)).text, format_size(after).text);
	fputc('\n', writer->stream);
}

static void write_terms(const struct text_writer *writer)
{
	const struct image_snapshot *image = writer->image;
	const struct rss_account *account = &image->account;
	SCOPED char *terms = remark_rss_terms(image);
	struct figure rss = format_size(image->facts.size.rss_bytes);

	if (account->heap || account->allocator || account->mappings || account->shared ||
	    account->files || account->unexplained)
		fprintf(writer->stream, "RSS %s → %s: %s",
			format_size(account->start.rss_bytes).text, rss.text, terms);
	else
		fprintf(writer->stream, "RSS %s, unchanged", rss.text);
}

static void write_absent_heap(const struct text_writer *writer, const struct view_snapshot *heap)
{
	const struct image_snapshot *image = writer->image;
	uint64_t live = heap->cost.live_bytes;
	/* A profile that release 0.1.0 saved has only the account. */
	uint64_t resident = heap->resident_bytes ?: (uint64_t)MAX(image->account.heap, 0);
	/* What has become resident since the scan may all be in blocks. */
	uint64_t absent = excess(live, resident + (uint64_t)MAX(image->account.unexplained, 0));

	if (!image_accounts_for_heap(image) || !image_knows_residency(image) || absent <= MIB ||
	    absent <= live / 20)
		return;
	fprintf(writer->stream, "%s of the live heap is not resident: ", format_size(absent).text);
	if (heap->swapped_bytes)
		fprintf(writer->stream, "%s is swapped out, and any more was never touched\n",
			format_size(heap->swapped_bytes).text);
	else
		fputs("never touched, or swapped out\n", writer->stream);
}

void text_put_rss(const struct text_writer *writer)
{
	const struct image_snapshot *image = writer->image;
	SCOPED char *age = remark_scan_age(image);

	if (image->has_residency) {
		write_terms(writer);
		end_with_swap(writer, image->account.start.swap_bytes);
		if (age)
			fprintf(writer->stream, "%s\n", age);
		for_each_view(view)
			if (view_types[view].from_allocator)
				write_absent_heap(writer, &image->views[view]);
	} else if (!image->facts.ended) {
		fprintf(writer->stream, "RSS %s", format_size(image->facts.size.rss_bytes).text);
		if (image->facts.size.swap_bytes)
			fprintf(writer->stream, "; swap %s",
				format_size(image->facts.size.swap_bytes).text);
		fputc('\n', writer->stream);
	}
	if (image->facts.ended)
		write_highest_rss(writer);
}

void text_put_rss_comparison(const struct text_writer *writer)
{
	const struct memory_size *before = &writer->image->base.size;
	const struct memory_size after = writer->image->facts.size;
	SCOPED char *uncovered = remark_uncovered(writer->image);

	if (writer->image->compared != IN_BOTH)
		return;
	fprintf(writer->stream, "RSS %s: %s → %s",
		format_change((int64_t)(after.rss_bytes - before->rss_bytes)).text,
		format_size(before->rss_bytes).text, format_size(after.rss_bytes).text);
	if (memory_size_has_parts(before) && memory_size_has_parts(&after))
		fprintf(writer->stream, "; anonymous %s, shared %s, files %s",
			format_change((int64_t)(after.anonymous_bytes - before->anonymous_bytes))
				.text,
			format_change((int64_t)(after.shared_bytes - before->shared_bytes)).text,
			format_change((int64_t)(memory_size_of_files(&after) -
						memory_size_of_files(before)))
				.text);
	end_with_swap(writer, before->swap_bytes);
	if (uncovered)
		fprintf(writer->stream,
			"%s%s; no stack has what was allocated then, so compare two profiles of "
			"one trace%s\n",
			writer->emphasis.warning, uncovered, writer->emphasis.plain);
}

bool text_put_older_growth(const struct text_writer *writer)
{
	const struct image_snapshot *image = writer->image;
	int64_t growth = image->account.older_blocks;

	/* Once realloc has moved such a block it has a stack, and a row of its own. */
	if (!image->has_residency || growth < NOTABLE_BYTES ||
	    image->before_tracing[MEMORY_ALLOCATOR].resident_bytes <
		    image->account.older_at_start[MEMORY_ALLOCATOR] + NOTABLE_BYTES)
		return false;
	fprintf(writer->stream,
		STACK_INDENT
		"blocks older than the trace are being filled: %s resident\n" STACK_INDENT
		"for their stacks, trace it from its start: allocbpf -- COMMAND\n",
		format_change(growth).text);
	return true;
}

bool text_put_rss_growth(const struct text_writer *writer)
{
	const struct rss_account *account = &writer->image->account;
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
	if (!writer->image->has_residency || largest->change < NOTABLE_BYTES)
		return false;
	fprintf(writer->stream, STACK_INDENT "but memory in use has grown by %s in %s\n",
		format_size(largest->change).text, largest->where);
	return true;
}
