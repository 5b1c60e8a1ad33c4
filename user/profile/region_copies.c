#include "user/profile/region_copies.h"

struct region *regions_copy(const struct regions *regions, size_t *count)
{
	struct region *copies = NEW_ARRAY(struct region, regions->ranges.count);

	*count = 0;
	for_each_range(range, &regions->ranges)
		copies[(*count)++] = (struct region){
			.start = range->start,
			.end = range->end,
			.file = file_name_retain(range->object),
			.stack = range->stack,
			.weight = range->weight,
			.kind = range->kind,
			.shares = { range->shares[0], range->shares[1], range->shares[2] },
			.is_block = range->is_block,
		};
	return copies;
}

void regions_condense(struct regions *regions)
{
	struct view *view = regions->view;
	size_t count;
	SCOPED struct region *all = regions_copy(regions, &count);
	struct range sum = { .weight = 1 };
	uint64_t in_use[PAGE_STATE_COUNT] = { 0 };

	/* Files older than the trace are reported by kind alone. */
	for (size_t i = 0; i < count; i++) {
		if (all[i].stack == BEFORE_TRACING) {
			file_name_release(all[i].file);
			all[i].file = NULL;
		}
	}
	SORT(all, count, regions_by_origin);
	regions_deinit(regions);
	for (size_t i = 0; i < count; i++) {
		uint64_t length = (all[i].end - all[i].start) * all[i].weight;

		sum.end += length;
		for (enum page_state state = 0; state < PAGE_STATE_COUNT; state++)
			in_use[state] +=
				share_of_pages(length, all[i].shares[state], regions->page_size);
		if (i + 1 == count || regions_by_origin(&all[i], &all[i + 1])) {
			for (enum page_state state = 0; state < PAGE_STATE_COUNT; state++) {
				sum.shares[state] = (float)((double)in_use[state] /
							    (double)(sum.end - sum.start));
				in_use[state] = 0;
			}
			sum.object = all[i].file;
			sum.stack = all[i].stack;
			sum.kind = all[i].kind;
			ranges_put(&regions->ranges, &sum);
			sum.start = sum.end;
		}
		file_name_release(all[i].file);
	}
	regions->view = view;
}
