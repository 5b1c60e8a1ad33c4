/* Handing the regions and blocks of a snapshot to its rows. */
#include "user/profile/snapshot.h"

static void sum_rows(struct view_snapshot *view)
{
	for_each_row(row, view) {
		if (row->trace && !trace_cut_reason(row->trace))
			view->whole_bytes += row->cost.live_bytes;
		if (row->trace && row->trace->owner == OWNER_JVM)
			view->jvm_bytes += row->cost.live_bytes;
	}
}

static int by_reserved(const void *left, const void *right)
{
	return COMPARE(((const struct part *)right)->reserved_bytes,
		       ((const struct part *)left)->reserved_bytes);
}

static int by_origin_of_index(const void *left, const void *right, void *regions)
{
	const struct region *all = regions;

	return regions_by_origin(&all[*(const uint32_t *)left], &all[*(const uint32_t *)right]);
}

static int by_stack(const void *left, const void *right)
{
	return COMPARE(((const struct row *)left)->stack, ((const struct row *)right)->stack);
}

static void gather_parts(struct image_snapshot *image)
{
	struct view_snapshot *pages = &image->views[VIEW_PAGES];
	SCOPED uint32_t *order = NEW_ARRAY(uint32_t, image->region_count);
	struct part *next = image->parts = NEW_ARRAY(struct part, image->region_count);
	struct row *row = pages->rows;

	SORT(pages->rows, pages->row_count, by_stack);
	for (uint32_t i = 0; i < image->region_count; i++)
		order[i] = i;
	qsort_r(order, image->region_count, sizeof(*order), by_origin_of_index, image->regions);
	for (size_t i = 0; i < image->region_count; i++) {
		const struct region *region = &image->regions[order[i]];
		uint64_t resident =
			image->resident ? image->resident[order[i]] * region->weight : 0;
		struct part *part = &image->before_tracing[region->kind];

		if (region->stack != BEFORE_TRACING) {
			while (row->stack < region->stack)
				row++;
			if (!row->parts)
				row->parts = next;
			if (!i || regions_by_origin(region, &image->regions[order[i - 1]])) {
				*next++ = (struct part){ .file = region->file };
				row->part_count++;
			}
			part = next - 1;
			row->resident_bytes += resident;
			pages->resident_bytes += resident;
		}
		part->kind = region->kind;
		part->reserved_bytes += (region->end - region->start) * region->weight;
		part->resident_bytes += resident;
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
		for (enum view_kind view = 0; view < VIEW_COUNT; view++)
			sum_rows(&image->views[view]);
	}
}
