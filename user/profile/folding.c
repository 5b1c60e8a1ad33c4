#include "user/profile/folding.h"

/* From the first to go to the last. */
enum activity {
	IDLE,	/* nothing is live, and it has not allocated lately */
	ACTIVE, /* nothing is live, but events with its handle may still be in the ring */
	HOLDING,
	ACTIVITY_COUNT
};

/* Sizes within an eighth of one another have one rank. */
#define SIZE_RANKS (64 * 8)

static unsigned size_rank(uint64_t bytes)
{
	if (bytes < 8)
		return bytes;

	unsigned dropped_bits = 60 - __builtin_clzll(bytes);

	return dropped_bits * 8 + (bytes >> dropped_bits);
}

/* What made the peak is worth as much as what is live. */
static unsigned rank_of(struct stack *stack)
{
	const struct cost *cost = &stack->cost;

	stack_settle_peak(stack);
	if (cost->live_count || cost->peak_bytes)
		return HOLDING * SIZE_RANKS + size_rank(MAX(cost->live_bytes, cost->peak_bytes));
	return (stack->recent ? ACTIVE : IDLE) * SIZE_RANKS + size_rank(cost->total_bytes);
}

static void fold_into_other(struct stacks *stacks, uint32_t index)
{
	const struct stack *stack = &stacks->entries[index];
	struct stack *other = &stacks->entries[stack->view->other];

	stack->view->losses.counts[stack->cost.live_count ? LOSS_FOLDED : LOSS_EVICTED]++;
	stack_settle_peak(other);
	cost_add(&other->cost, &stack->cost);
	other->resident_bytes += stack->resident_bytes;
	other->swapped_bytes += stack->swapped_bytes;
	other->reuse_count += stack->reuse_count;
	if (stack->history && other->history)
		history_add(other->history, stack->history);
	stacks_remove(stacks, index);
}

size_t stacks_fold_least(struct stacks *stacks, struct view *view, size_t count, bool only_idle)
{
	const unsigned highest = (only_idle ? ACTIVE : ACTIVITY_COUNT) * SIZE_RANKS - 1;
	uint32_t counts[ACTIVITY_COUNT * SIZE_RANKS] = { 0 };
	uint32_t count_before = view->stack_count;
	unsigned last = 0;

	for_each_stack(index, stacks, view)
		if (index != view->other)
			counts[rank_of(&stacks->entries[index])]++;
	/* All below the last rank go, and COUNT of those that have it: the oldest, as a new stack
	 * has not had the time to grow. */
	while (last < highest && counts[last] < count)
		count -= counts[last++];
	for (uint32_t index = stacks->entries[view->other].after, next; index != view->other;
	     index = next) {
		unsigned rank = rank_of(&stacks->entries[index]);

		next = stacks->entries[index].after;
		if (rank < last || (rank == last && count)) {
			count -= rank == last;
			fold_into_other(stacks, index);
		}
	}
	view->watched_count = 0;
	for_each_stack(index, stacks, view)
		if (stacks->entries[index].is_watched || index == view->other)
			stacks_watch(stacks, index);
	return count_before - view->stack_count;
}
