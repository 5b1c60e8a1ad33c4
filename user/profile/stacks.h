/* The table of stacks: every distinct call stack of every view of every process, with its figures.
 *
 * Blocks and regions name a stack by its index, which stays the same while the stack is in the
 * table. BPF names it by a handle, which is the index and a count of how often that index has been
 * reused. So a handle of a stack that has gone is recognised, and never charges another.
 *
 * Each view has one row without frames, called `other`. When memory runs out, the smallest stacks
 * are folded into it (folding.h), so a view's figures are always the sums of its stacks'. */
#pragma once

#include "user/base/budget.h"
#include "user/base/sparse_array.h"
#include "user/profile/cost.h"
#include "user/profile/frame_counts.h"
#include "user/profile/live_blocks.h"
#include "user/profile/timeline.h"
#include "user/profile/trace.h"

/* One view of one process. */
struct view {
	struct cost cost;
	uint64_t peaks; /* how many times the view has reached a new peak */
	uint64_t peak_time;
	uint64_t high_bytes; /* the most live bytes since the timeline's last point */
	struct losses losses;
	uint32_t other; /* the index of the view's `other` row */
	uint32_t stack_count, history_count;
	/* The indexes of the stacks to visit when a point is added to the timeline: those that have
	 * a history, or have held something since the last point. In a large profile, most stacks
	 * are neither. */
	uint32_t *watched;
	size_t watched_count;
	bool sheds_histories; /* the view's small stacks get no history, to save memory */
	size_t frame_count; /* how many distinct frames are charged to the view (frame_counts.h) */
	struct budget budget; /* of its stacks, their traces and their histories */
};

struct stack {
	struct view *view;   /* NULL for a free index */
	struct trace *trace; /* NULL for an `other` row */
	struct cost cost;
	uint64_t peaks; /* the view's `peaks` when `cost.peak_bytes` was last brought up to date */
	/* How many of the live blocks reuse the address of a block older than the trace. */
	uint64_t reuse_count;
	uint64_t most_bytes; /* the most live bytes that the stack has ever had */
	/* How many of the live bytes were resident, and swapped, at the last scan. */
	uint64_t resident_bytes, swapped_bytes;
	struct history *history; /* NULL if it was never live at a point, or too small to keep */
	uint32_t next; /* the index of the next stack with the same key in `by_trace`; or 0 */
	/* The neighbours' indexes in the circular list of the view's stacks. */
	uint32_t before, after;
	uint16_t epoch;	 /* how often this index has been reused, which is part of the handle */
	bool recent;	 /* the stack has allocated since BPF last forgot its handles */
	bool is_watched; /* the stack is in its view's `watched` list */
};

struct stacks {
	struct stack *entries; /* the elements of `array` */
	struct sparse_array array;
	uint16_t *epochs;	     /* for each index, the `epoch` of the next stack to use it */
	HASH_MAP(uint32_t) by_trace; /* the first of the stacks that have one key */
	frame_counts frames;
	struct budget frame_budget;
	struct total_budget *total;
};

void stacks_init(struct stacks *stacks, struct total_budget *total);

/* Every view must have been closed first. */
void stacks_deinit(struct stacks *stacks);

void stacks_open_view(struct stacks *stacks, struct view *view);

/* Loops over the indexes of the stacks of VIEW. The `other` row comes first. */
#define for_each_stack(index, stacks, view)                                         \
	for (uint32_t(index) = (view)->other, left_ = (view)->stack_count; left_--; \
	     (index) = (stacks)->entries[index].after)

/* Removes all the stacks of VIEW. */
void stacks_close_view(struct stacks *stacks, struct view *view);

/* Returns the index of the stack with TRACE in VIEW, and adds a copy of TRACE if it is new. If the
 * table is full, returns the index of the `other` row. */
uint32_t stacks_intern(struct stacks *stacks, struct view *view, const struct trace *trace);

uint32_t stacks_handle(const struct stacks *stacks, uint32_t index);

/* The stack that a handle of VIEW names; NULL if it is gone. */
struct stack *stacks_find(struct stacks *stacks, const struct view *view, uint32_t handle);

/* Returns the index for a handle of VIEW. If that stack is gone, counts a loss and returns the
 * index of the `other` row. */
uint32_t stacks_resolve(struct stacks *stacks, struct view *view, uint32_t handle);

/* Whether the indexes have run out. */
bool stacks_are_full(const struct stacks *stacks);

/* Removes a stack from the table. The caller must account for the stack's figures, and take it off
 * its view's `watched` list. */
void stacks_remove(struct stacks *stacks, uint32_t index);

/* To be called when BPF has been made to forget every handle. */
void stacks_clear_recent(struct stacks *stacks);

/* INDEX, or the `other` row if that stack has just been folded into it. */
static inline uint32_t stacks_survivor(const struct stacks *stacks, const struct view *view,
				       uint32_t index)
{
	return stacks->entries[index].view ? index : view->other;
}

/* Adds WEIGHT allocations of SIZE bytes each to the totals of a stack and of its view. */
static inline void stacks_request(struct stacks *stacks, uint32_t index, uint64_t size,
				  uint64_t weight)
{
	struct stack *stack = &stacks->entries[index];
	struct cost *costs[] = { &stack->cost, &stack->view->cost };

	stack->recent = true;
	for (size_t i = 0; i < ARRAY_SIZE(costs); i++) {
		costs[i]->total_bytes += size * weight;
		costs[i]->total_count += weight;
		if (weight > 1)
			costs[i]->total_variance += variance_of(size, weight);
	}
}

/* Brings the stack's `cost.peak_bytes` up to date. A stack that has not changed since the view's
 * last peak held then what it holds now. So this can wait until the stack next changes or is read,
 * and a new peak costs nothing, however many stacks there are. */
static inline void stack_settle_peak(struct stack *stack)
{
	if (stack->peaks != stack->view->peaks) {
		stack->peaks = stack->view->peaks;
		stack->cost.peak_bytes = stack->cost.live_bytes;
	}
}

/* Adds a stack to its view's `watched` list. */
void stacks_watch(struct stacks *stacks, uint32_t index);

/* Adds WEIGHT blocks or regions of SIZE bytes each to the live figures of a stack and of its view
 * if SIGN is +1, and subtracts them if SIGN is -1. */
static inline void stacks_hold(struct stacks *stacks, uint32_t index, uint64_t size,
			       uint64_t weight, int sign)
{
	struct stack *stack = &stacks->entries[index];
	struct cost *costs[] = { &stack->cost, &stack->view->cost };

	stack_settle_peak(stack);
	if (!stack->is_watched)
		stacks_watch(stacks, index);
	for (size_t i = 0; i < ARRAY_SIZE(costs); i++) {
		costs[i]->live_bytes += sign * size * weight;
		costs[i]->live_count += sign * weight;
		if (weight > 1)
			costs[i]->live_variance += sign * variance_of(size, weight);
	}
	stack->most_bytes = MAX(stack->most_bytes, stack->cost.live_bytes);
}

/* Call this once a change that adds to VIEW is complete. Returns true if the view is at a new
 * peak. */
static inline bool view_note_rise(struct view *view, uint64_t time)
{
	view->high_bytes = MAX(view->high_bytes, view->cost.live_bytes);
	if (view->cost.live_bytes <= view->cost.peak_bytes)
		return false;
	view->cost.peak_bytes = view->cost.live_bytes;
	view->peak_time = time;
	view->peaks++;
	return true;
}

void stacks_forget_histories(struct stacks *stacks, const struct view *view);

/* Drops the histories of the view's small stacks, and gives them none until the budget is mostly
 * free. */
void stacks_shed_histories(struct stacks *stacks, struct view *view);

/* Records what each stack of VIEW holds, at the last point of TIMELINE. DOUBLED is what
 * timeline_add() returned for that point. */
void stacks_record(struct stacks *stacks, struct view *view, const struct timeline *timeline,
		   bool doubled);
