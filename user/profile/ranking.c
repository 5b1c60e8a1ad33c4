/* Putting a snapshot in the order that it is read in. */
#include "user/profile/snapshot.h"

uint64_t cost_by(const struct cost *cost, enum sort_key sort)
{
	if (sort == SORT_COUNT)
		return cost->live_count;
	return sort == SORT_TOTAL ? cost->total_bytes : cost->live_bytes;
}

static uint64_t id_of(const struct row *row)
{
	return row->trace ? row->trace->id : 0;
}

static int by_cost(const void *left_row, const void *right_row, void *sort)
{
	const struct row *left = left_row, *right = right_row;
	enum sort_key key = *(enum sort_key *)sort;

	return COMPARE(cost_by(&right->cost, key), cost_by(&left->cost, key)) ?:
	       COMPARE(right->cost.live_bytes, left->cost.live_bytes) ?:
	       COMPARE(right->cost.total_bytes, left->cost.total_bytes) ?:
	       COMPARE(id_of(left), id_of(right));
}

static void sum_rows(struct view_snapshot *view)
{
	for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
		if (row->trace && !trace_cut_reason(row->trace))
			view->whole_bytes += row->cost.live_bytes;
		if (row->trace && row->trace->owner == OWNER_JVM)
			view->jvm_bytes += row->cost.live_bytes;
	}
}

static void rank_view(struct view_snapshot *view, const struct selection *selection)
{
	enum sort_key sort = selection->sort;
	size_t kept = 0;

	sum_rows(view);
	qsort_r(view->rows, view->row_count, sizeof(*view->rows), by_cost, &sort);
	for (size_t i = 0; i < view->row_count; i++) {
		const struct row *row = &view->rows[i];

		if ((!selection->top || kept < selection->top) &&
		    (!selection->thread ||
		     (row->trace && !regexec(selection->thread, row->trace->thread, 0, NULL, 0)))) {
			view->rows[kept++] = *row;
			continue;
		}
		view->hidden_count += cost_by(&row->cost, sort) > 0;
		cost_add(&view->hidden, &row->cost);
		trace_release(row->trace);
	}
	view->row_count = kept;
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

/* Needs the rows as they were taken, in the order of their stacks. */
static void gather_parts(struct image_snapshot *image)
{
	struct view_snapshot *pages = &image->views[VIEW_PAGES];
	SCOPED uint32_t *order = NEW_ARRAY(uint32_t, image->region_count);
	struct part *next = image->parts = NEW_ARRAY(struct part, image->region_count);
	struct row *row = pages->rows;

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

static int by_process(const void *left_image, const void *right_image)
{
	const struct image_facts *left = left_image, *right = right_image;

	return COMPARE(left->pid, right->pid) ?: COMPARE(right->serial, left->serial);
}

void snapshot_rank(struct snapshot *snapshot, const struct selection *selection)
{
	snapshot->sort = selection->sort;
	snapshot->threads_selected = selection->thread;
	SORT(snapshot->images, snapshot->image_count, by_process);
	for (size_t i = 0; i < snapshot->image_count; i++) {
		gather_parts(&snapshot->images[i]);
		gather_blocks(&snapshot->images[i]);
		for (enum view_kind view = 0; view < VIEW_COUNT; view++)
			rank_view(&snapshot->images[i].views[view], selection);
	}
}
