/* The table of stacks: every distinct call stack of every view of every process, with its figures.
 *
 * Blocks and regions name a stack by its index, which stays the same while the stack is in the
 * table. BPF names it by a handle, which is the index and a count of how often that index has been
 * reused. So a handle of a stack that has gone is recognised, and never charges another.
 *
 * Each view has one row without frames, called `other`. When memory runs out, the least stacks are
 * folded into it (folding.h), so a view's figures are always the sums of its stacks'. */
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
	uint64_t peaks; /* how often it has reached a new one */
	uint64_t peak_time;
	uint64_t high_bytes; /* since the timeline's last point */
	struct losses losses;
	uint32_t other; /* the index of its row for stacks that have none of their own */
	uint32_t stack_count, history_count;
	/* The stacks that have a history, or have held something since the last point. Most of a
	 * large profile's have neither, and a point need not visit them. */
	uint32_t *watched;
	size_t watched_count;
	bool sheds_histories; /* its small stacks have none, to save memory */
	size_t frame_count;   /* of the distinct frames that count against it */
	struct budget budget; /* of its stacks, their traces and their histories */
};

struct stack {
	struct view *view;   /* NULL for a free index */
	struct trace *trace; /* NULL for an `other` row */
	struct cost cost;
	uint64_t peaks; /* the view's, when the peak in its cost was last brought up to date */
	uint64_t reuse_count; /* of its live blocks that have the address of an older one */
	uint64_t most_bytes;  /* that it has ever held */
	uint64_t resident_bytes, swapped_bytes; /* of its live bytes, when that was last read */
	struct history *history; /* NULL if it was never live at a point, or too small to keep */
	uint32_t next;		 /* with the same key in `by_trace`; or 0 */
	uint32_t before, after;	 /* in the ring of its view's stacks */
	uint16_t epoch;
	bool recent;	 /* allocated from since the handles were last withdrawn */
	bool is_watched; /* by its view */
};

struct stacks {
	struct stack *entries; /* the elements of `array` */
	struct sparse_array array;
	uint16_t *epochs;	     /* for the next stack at each index */
	HASH_MAP(uint32_t) by_trace; /* the first of the stacks that have one key */
	frame_counts frames;
	struct budget frame_budget;
	struct total_budget *total;
};

void stacks_init(struct stacks *stacks, struct total_budget *total);

/* After every view is closed. */
void stacks_deinit(struct stacks *stacks);

void stacks_open_view(struct stacks *stacks, struct view *view);

/* The `other` row comes first. */
#define for_each_stack(index, stacks, view)                                         \
	for (uint32_t(index) = (view)->other, left_ = (view)->stack_count; left_--; \
	     (index) = (stacks)->entries[index].after)

/* Removes all the stacks of VIEW. */
void stacks_close_view(struct stacks *stacks, struct view *view);

/* The index of TRACE in VIEW, copying it if it is new. */
uint32_t stacks_intern(struct stacks *stacks, struct view *view, const struct trace *trace);

uint32_t stacks_handle(const struct stacks *stacks, uint32_t index);

/* The stack that a handle of VIEW names; NULL if it is gone. */
struct stack *stacks_find(struct stacks *stacks, const struct view *view, uint32_t handle);

/* The index for a handle of VIEW. If its stack is gone, counts that and gives the other row. */
uint32_t stacks_resolve(struct stacks *stacks, struct view *view, uint32_t handle);

/* Whether the indexes have run out. */
bool stacks_are_full(const struct stacks *stacks);

/* Takes a stack out, and leaves its figures and its view's list of watched stacks to the caller. */
void stacks_remove(struct stacks *stacks, uint32_t index);

/* To be called when BPF has been made to forget every handle. */
void stacks_clear_recent(struct stacks *stacks);

/* INDEX, or the `other` row if that stack has just been folded into it. */
static inline uint32_t stacks_survivor(const struct stacks *stacks, const struct view *view,
				       uint32_t index)
{
	return stacks->entries[index].view ? index : view->other;
}

/* Counts a request for SIZE, which stands for WEIGHT, in the totals. */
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

/* A stack that has not changed since the view's last peak held then what it holds now. So a new
 * peak costs nothing, however many stacks there are. */
static inline void stack_settle_peak(struct stack *stack)
{
	if (stack->peaks != stack->view->peaks) {
		stack->peaks = stack->view->peaks;
		stack->cost.peak_bytes = stack->cost.live_bytes;
	}
}

void stacks_watch(struct stacks *stacks, uint32_t index);

/* Counts a block or region of SIZE, which stands for WEIGHT, as live (+1) or no longer (-1). */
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

/* To be called once a change that adds to VIEW is complete. True if it is at a new peak. */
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

/* Notes what each stack of VIEW holds as the last point of TIMELINE, which may have just DOUBLED.
 */
void stacks_record(struct stacks *stacks, struct view *view, const struct timeline *timeline,
		   bool doubled);
