#include "user/profile/frame_set.h"

static uint32_t *slot_for(const struct frame_set *set, uint64_t frame)
{
	uint32_t mask = set->slot_count - 1, slot = hash_word(frame) & mask;

	while (set->slots[slot] && set->frames[set->slots[slot] - 1] != frame)
		slot = (slot + 1) & mask;
	return &set->slots[slot];
}

static void grow(struct frame_set *set)
{
	free(set->slots);
	set->slot_count = MAX(2 * set->slot_count, 256);
	set->slots = NEW_ARRAY(uint32_t, set->slot_count);
	for (uint32_t i = 0; i < set->count; i++)
		*slot_for(set, set->frames[i]) = i + 1;
}

uint32_t frame_set_add(struct frame_set *set, uint64_t frame)
{
	if (set->count >= set->slot_count / 4 * 3)
		grow(set);

	uint32_t *slot = slot_for(set, frame);

	if (!*slot) {
		*APPEND(set->frames, set->count) = frame;
		*slot = set->count;
	}
	return *slot - 1;
}

bool frame_set_has(const struct frame_set *set, uint64_t frame)
{
	return set->count && *slot_for(set, frame);
}

void frame_set_add_trace(struct frame_set *set, const struct trace *trace)
{
	for_each_frame(at, trace)
		frame_set_add(set, at.frame);
}

void frame_set_deinit(struct frame_set *set)
{
	free(set->frames);
	free(set->slots);
}
