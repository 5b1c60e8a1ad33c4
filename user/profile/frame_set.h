/* The distinct frames of a snapshot's rows, numbered from 0 in the order in which they are met.
 * Any other words may be numbered in the same way. */
#pragma once

#include "user/base/hash.h"
#include "user/base/memory.h"
#include "user/profile/trace.h"

struct frame_set {
	uint64_t *frames;
	uint32_t count;
	uint32_t *slots; /* numbers plus one, open-addressed */
	uint32_t slot_count;
};

/* A set starts as zeros. Returns the frame's number, adding it if it is new. */
uint32_t frame_set_add(struct frame_set *set, uint64_t frame);
bool frame_set_has(const struct frame_set *set, uint64_t frame);
void frame_set_add_trace(struct frame_set *set, const struct trace *trace);
void frame_set_deinit(struct frame_set *set);
