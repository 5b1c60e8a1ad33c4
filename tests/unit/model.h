/* A small profile to try things on. */
#pragma once

#include "unit.h"

#include "user/base/clock.h"
#include "user/profile/gather.h"
#include "user/profile/snapshot_take.h"
#include "user/profile/trend.h"
#include "user/report/ranking.h"

static inline void count_withdrawal(void *count)
{
	if (count)
		++*(int *)count;
}

#define ROOMY (16 * MIB)

static inline struct image *add_image(struct profile *profile)
{
	struct image *image = profile_begin_image(profile, 7, 0, 1);

	image->facts.traced_from[VIEW_HEAP] = image->facts.traced_from[VIEW_PAGES] = 1;
	return image;
}

static inline struct image *new_image(size_t budget_bytes, int *withdrawals)
{
	return add_image(profile_create(&(struct profile_options){
		.page_size = PAGE_BYTES,
		.budget_bytes = budget_bytes,
		.max_ended_images = 2,
		.withdraw_handles = count_withdrawal,
		.context = withdrawals,
	}));
}

static inline uint32_t stack_number(struct image *image, enum view_kind view, uint64_t number)
{
	union trace_buffer buffer = { { .id = hash_word(number), .depth = 4, .end = WALK_ROOT } };

	trace_pack(&buffer.trace, (uint64_t[4]){ number });
	return stacks_intern(&image->profile->stacks, &image->views[view], &buffer.trace);
}

static inline void allocate_at(struct image *image, uint64_t address, uint64_t size, uint64_t stack,
			       uint64_t time)
{
	image_advance(image, time);
	image_allocate(image, &(struct allocation){ address, size, time,
						    stack_number(image, VIEW_HEAP, stack), 1 });
}

/* Puts a draft's own rows in the order in which a report would show them. */
static inline void rank_in_place(struct snapshot *snapshot, enum sort_key sort, bool is_sort_given)
{
	SCOPED_SELECTION struct selection *selection = selection_create(snapshot_retain(snapshot));

	selection_rank(selection, sort, is_sort_given);
	for_each_selected_image(selected, selection) {
		for_each_view(view) {
			const struct selected_view *index = &selected->views[view];
			SCOPED struct row *ranked = NEW_ARRAY(struct row, index->row_count);

			for (size_t i = 0; i < index->row_count; i++)
				ranked[i] = *index->rows[i];
			for (size_t i = 0; i < index->row_count; i++)
				selected->image->views[view].rows[i] = ranked[i];
		}
	}
}

static inline struct snapshot *ranked_at(struct image *image, enum sort_key sort, uint64_t time)
{
	struct snapshot *snapshot = snapshot_take(image->profile, time, (struct scope){ 0 });

	snapshot_gather(snapshot);
	snapshot_judge(snapshot);
	rank_in_place(snapshot, sort, false);
	return snapshot;
}
