#include "user/daemon/unexplained.h"

#include "user/base/memory.h"

#include <string.h>

/* Pools are extended by round sizes. A mapping for one large block has that block's size. */
#define ROUND_BYTES (256 * KIB)

/* A view explains nothing if it has less than this part of the memory. */
#define NEGLIGIBLE_SHARE 32

static bool only_extended_pool(const struct snapshot *snapshot, const struct row *row)
{
	if (!row->pool || !row->trace)
		return false;

	const char *call =
		names_find(snapshot->names, trace_first_frame(row->trace))->sources->function;

	return row->cost.total_bytes % ROUND_BYTES == 0 || (call && strstr(call, "brk"));
}

/* The most that a row's mappings are likely to hold. What is resident was last read some time
 * before the end, and leaves out swap, so it serves only for thread stacks, which are mostly
 * unused. */
static uint64_t likely_bytes(const struct row *row)
{
	uint64_t bytes = 0;

	for (const struct part *part = row->parts; part && part < row->parts + row->part_count;
	     part++)
		if (part->kind == MEMORY_THREAD_STACK)
			bytes += part->resident_bytes;
		else if (part->kind != MEMORY_FILE && part->kind != MEMORY_LIBRARY)
			bytes += part->reserved_bytes;
	return bytes;
}

/* Whether the mappings that may be the growth's own matter, and outweigh those of pools. */
static bool pages_explain_growth(const struct snapshot *snapshot,
				 const struct image_snapshot *image)
{
	uint64_t in_pools = 0, elsewhere = 0;

	for_each_row(row, &image->views[VIEW_PAGES])
		*(only_extended_pool(snapshot, row) ? &in_pools : &elsewhere) += likely_bytes(row);
	return elsewhere > MAX(in_pools, image->facts.size.anonymous_bytes / NEGLIGIBLE_SHARE);
}

/* The growth counts from when the probes were placed, so it is known only while they are on. */
static bool heap_explains_growth(const struct image_snapshot *image)
{
	const struct image_facts *facts = &image->facts;
	uint64_t growth = excess(facts->size.anonymous_bytes, facts->anonymous_at_start);

	return facts->probes_off ||
	       image->views[VIEW_HEAP].cost.live_bytes >= growth / NEGLIGIBLE_SHARE;
}

static void sum_pool_rows(struct selection *selection, struct selected_view *pages)
{
	struct row *sum = selection_new_sum(selection);
	size_t kept = 0;

	for_each_selected_row(row, pages) {
		if (row->trace && !only_extended_pool(selection->snapshot, row))
			pages->rows[kept++] = row;
		else
			row_add(sum, row);
	}
	if (kept < pages->row_count)
		pages->rows[kept++] = sum;
	pages->row_count = kept;
}

bool explain_or_demote(struct selection *selection, bool was_killed, bool has_dropped_heap)
{
	const struct image_snapshot *image = selection->images->image;
	const char *why = "its heap was not traced";

	if (has_dropped_heap) {
		why = "its heap was traced only while it did not grow, and is left out";
	} else if (!was_killed ||
		   (image_has_view(image, VIEW_HEAP) && heap_explains_growth(image))) {
		return true;
	} else if (image_has_view(image, VIEW_HEAP)) {
		why = "next to none of its growth is in the blocks of its heap view";
	}
	if (pages_explain_growth(selection->snapshot, image))
		return true;
	sum_pool_rows(selection, &selection->images->views[VIEW_PAGES]);
	selection_note(selection,
		       xasprintf("no stack in this profile explains the memory of pid %d: %s",
				 image->facts.pid, why));
	return false;
}
