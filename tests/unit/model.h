/* A small profile to try things on. */
#pragma once

#include "unit.h"

#include "user/base/clock.h"
#include "user/report/selection.h"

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

static inline struct snapshot *ranked_at(struct image *image, enum sort_key sort, uint64_t time)
{
	struct snapshot *snapshot = snapshot_take(image->profile, time, (struct scope){ 0 });

	snapshot_gather(snapshot);
	snapshot_judge(snapshot);
	snapshot_select(snapshot, &(struct selection){ .sort = sort });
	return snapshot;
}
