#include "user/profile/gather.h"

static void sum_rows(struct view_snapshot *view)
{
	for_each_row(row, view) {
		/* Blocks may have gone since the scan, or be too young to count as live. */
		row->resident_bytes = MIN(row->resident_bytes, row->cost.live_bytes);
		row->swapped_bytes =
			MIN(row->swapped_bytes, row->cost.live_bytes - row->resident_bytes);
		view->resident_bytes += row->resident_bytes;
		view->swapped_bytes += row->swapped_bytes;
		if (!row->trace)
			view->folded.cost = row->cost;
		if (row->trace && !trace_cut_reason(row->trace))
			view->whole_bytes += row->cost.live_bytes;
		if (row->trace && row->trace->owner == OWNER_RUNTIME) {
			view->runtime_bytes += row->cost.live_bytes;
			view->runtime = row->trace->runtime;
		}
	}
}

DEFINE_ORDER(by_reserved, struct part, UINT64_MAX - it->reserved_bytes)

static int by_origin_of_index(const void *left, const void *right, void *regions)
{
	const struct region *all = regions;

	return regions_by_origin(&all[*(const uint32_t *)left], &all[*(const uint32_t *)right]);
}

DEFINE_ORDER(by_stack, struct row, it->stack)

/* The regions of one stack, kind and file. */
struct origin_sum {
	uint64_t reserved_bytes, in_use[PAGE_STATE_COUNT];
};

static void add_region(struct origin_sum *sum, const struct region *region, uint64_t page_size)
{
	uint64_t length = (region->end - region->start) * region->weight;

	sum->reserved_bytes += length;
	for (enum page_state state = 0; state < PAGE_STATE_COUNT; state++)
		sum->in_use[state] += share_of_pages(length, region->shares[state], page_size);
}

static void add_part(struct image_snapshot *image, struct row *row, struct part part)
{
	if (!part.reserved_bytes)
		return;
	if (row) {
		row->parts[row->part_count++] = part;
		row->resident_bytes += part.resident_bytes;
		return;
	}

	struct part *older = &image->before_tracing[part.kind];

	older->kind = part.kind;
	older->reserved_bytes += part.reserved_bytes;
	older->resident_bytes += part.resident_bytes;
}

/* The pages that a private mapping has copied make an anonymous part. If those are all that it has
 * in use, the rest of it is likely to go the same way, and is counted with them. */
static void add_origin(struct image_snapshot *image, struct row *row, const struct region *origin,
		       const struct origin_sum *sum)
{
	const uint64_t *in_use = sum->in_use;
	struct part own = { origin->kind, origin->file, sum->reserved_bytes,
			    in_use[PAGE_ANONYMOUS] + in_use[PAGE_BACKED] };
	struct part copies = { kind_of_pages(origin->kind, PAGE_ANONYMOUS), origin->file, 0,
			       in_use[PAGE_ANONYMOUS] };
	uint64_t copied = MIN(in_use[PAGE_ANONYMOUS] + in_use[PAGE_SWAPPED], own.reserved_bytes);

	if (copies.kind != own.kind && copied) {
		copies.reserved_bytes = in_use[PAGE_BACKED] ? copied : own.reserved_bytes;
		own.reserved_bytes -= copies.reserved_bytes;
		own.resident_bytes -= copies.resident_bytes;
	}
	add_part(image, row, own);
	add_part(image, row, copies);
	if (row)
		row->swapped_bytes += in_use[PAGE_SWAPPED];
}

static size_t most_parts(const struct image_snapshot *image)
{
	size_t count = image->region_count;

	for (size_t i = 0; i < image->region_count; i++) {
		const struct region *region = &image->regions[i];

		count += kind_of_pages(region->kind, PAGE_ANONYMOUS) != region->kind &&
			 region->shares[PAGE_ANONYMOUS] + region->shares[PAGE_SWAPPED] > 0;
	}
	return count;
}

static void gather_parts(struct image_snapshot *image)
{
	struct view_snapshot *pages = &image->views[VIEW_PAGES];
	const struct region *regions = image->regions;
	SCOPED uint32_t *order = NEW_ARRAY(uint32_t, image->region_count);
	struct part *next = image->parts = NEW_ARRAY(struct part, most_parts(image));
	struct row *row = pages->rows;
	struct origin_sum sum = { 0 };

	SORT(pages->rows, pages->row_count, by_stack);
	for (uint32_t i = 0; i < image->region_count; i++)
		order[i] = i;
	qsort_r(order, image->region_count, sizeof(*order), by_origin_of_index, image->regions);
	for (size_t i = 0; i < image->region_count; i++) {
		const struct region *region = &regions[order[i]];

		add_region(&sum, region, image->facts.page_size);
		if (i + 1 < image->region_count &&
		    !regions_by_origin(region, &regions[order[i + 1]]))
			continue;
		if (region->stack == BEFORE_TRACING) {
			add_origin(image, NULL, region, &sum);
		} else {
			while (row->stack < region->stack)
				row++;
			row->parts = row->parts ?: next;
			add_origin(image, row, region, &sum);
			next = row->parts + row->part_count;
		}
		sum = (struct origin_sum){ 0 };
	}
	for (size_t i = 0; i < pages->row_count; i++)
		SORT(pages->rows[i].parts, pages->rows[i].part_count, by_reserved);
}

static int by_row_and_address(const void *left_block, const void *right_block)
{
	const struct listed_block *left = left_block, *right = right_block;

	return COMPARE(left->row, right->row) ?: COMPARE(left->address, right->address);
}

static void gather_blocks(struct image_snapshot *image)
{
	SORT(image->listed, image->listed_count, by_row_and_address);
	for (size_t i = image->listed_count; i--;)
		image->views[VIEW_HEAP].rows[image->listed[i].row].first_block = i;
}

void snapshot_gather(struct snapshot *snapshot)
{
	for_each_image(image, snapshot) {
		gather_parts(image);
		gather_blocks(image);
		for_each_view(view)
			sum_rows(&image->views[view]);
	}
}
