/* The stacks of all processes and their figures, in a fixed budget.
 *
 * Blocks and regions name a stack by its index. BPF names it by a handle, which also tells when
 * the index has since gone to another stack.
 *
 * When the table is full a sweep evicts stacks with nothing live, then folds the smallest. Their
 * figures go to their view's `other` row, so a view's sums never change. */
#pragma once

#include "user/profile/cost.h"
#include "user/profile/live_blocks.h"
#include "user/profile/trace.h"

/* One view of one process. */
struct view {
	struct cost cost;
	uint64_t peak_bytes;
	struct losses losses;
	uint32_t other; /* the index of its row for stacks that have none of their own */
};

struct stack {
	struct view *view;   /* NULL for a free index */
	struct trace *trace; /* NULL for an `other` row */
	struct cost cost;
	uint32_t next; /* in its hash chain, or in the free list */
	uint16_t epoch;
	bool recent; /* allocated from since the handles were last withdrawn */
};

struct stack_hooks {
	void *context;
	/* Makes BPF forget every handle, ahead of a sweep. */
	void (*withdraw_handles)(void *context);
	/* Gives every block and region its stacks_survivor(), after live stacks were folded. */
	void (*retarget)(void *context);
};

struct stacks {
	struct stack *entries;
	uint32_t count, capacity; /* indexes ever used, and possible */
	uint32_t *chains;
	uint32_t chain_mask;
	uint32_t free_list;
	size_t used, limit; /* bytes */
	bool withdrawn;
	struct stack_hooks hooks;
};

void stacks_init(struct stacks *stacks, size_t budget, struct stack_hooks hooks);
void stacks_deinit(struct stacks *stacks);

void stacks_open_view(struct stacks *stacks, struct view *view);

/* Removes all the stacks of VIEW. */
void stacks_close_view(struct stacks *stacks, struct view *view);

/* The index of TRACE in VIEW, copying it if it is new. This may sweep. */
uint32_t stacks_intern(struct stacks *stacks, struct view *view, const struct trace *trace);

uint32_t stacks_handle(const struct stacks *stacks, uint32_t index);

/* The index for a handle of VIEW. If its stack is gone, counts that and gives the other row. */
uint32_t stacks_resolve(struct stacks *stacks, struct view *view, uint32_t handle);

static inline uint32_t stacks_survivor(const struct stacks *stacks, const struct view *view,
				       uint32_t index)
{
	return stacks->entries[index].view ? index : view->other;
}

/* Counts a request in the totals. */
static inline void stacks_request(struct stacks *stacks, uint32_t index, uint64_t bytes,
				  uint64_t count)
{
	struct stack *stack = &stacks->entries[index];

	stack->recent = true;
	stack->cost.total_bytes += bytes;
	stack->cost.total_count += count;
	stack->view->cost.total_bytes += bytes;
	stack->view->cost.total_count += count;
}

/* Counts COUNT more blocks or regions of SIZE as live; or fewer, if it is negative. */
static inline void stacks_hold(struct stacks *stacks, uint32_t index, uint64_t size, int64_t count)
{
	struct stack *stack = &stacks->entries[index];

	stack->cost.live_bytes += size * count;
	stack->cost.live_count += count;
	stack->view->cost.live_bytes += size * count;
	stack->view->cost.live_count += count;
}
