#include "user/profile/stacks.h"

#include "bpf/abi/records.h"

#define INDEX_MASK ((1U << STACK_INDEX_BITS) - 1)
#define EPOCH_MASK ((1U << (32 - STACK_INDEX_BITS)) - 1)
#define SMALLEST_STACK_BYTES (sizeof(struct stack) + sizeof(struct trace))

/* Shares of the limit, in eighths. Between withdrawing the handles and sweeping, the ring has
 * time to deliver the events that still carry them, and stacks in use show themselves. */
enum { WITHDRAW_AT = 7, EVICT_DOWN_TO = 4, FOLD_DOWN_TO = 6 };

/* Once the histories' budget is crowded, only stacks with this share of their view keep theirs. */
#define HISTORY_SHARE 1000

void stacks_init(struct stacks *stacks, size_t all_bytes, struct stack_hooks hooks)
{
	size_t budget = all_bytes / 4 * 3;
	uint32_t capacity = MIN(budget / SMALLEST_STACK_BYTES + STACK_FIRST_HANDLE, INDEX_MASK);
	uint32_t chain_count = 1;

	while (chain_count < capacity / 4)
		chain_count *= 2;
	*stacks = (struct stacks){
		/* Entries that were never used are not resident. */
		.entries = NEW_ARRAY(struct stack, capacity),
		.count = STACK_FIRST_HANDLE,
		.capacity = capacity,
		.chains = NEW_ARRAY(uint32_t, chain_count),
		.chain_mask = chain_count - 1,
		.limit = MIN(budget - chain_count * sizeof(uint32_t),
			     (capacity - STACK_FIRST_HANDLE) * SMALLEST_STACK_BYTES),
		.histories.limit = all_bytes - budget,
		.hooks = hooks,
	};
}

void stacks_deinit(struct stacks *stacks)
{
	for (uint32_t i = 0; i < stacks->count; i++) {
		trace_release(stacks->entries[i].trace);
		free(stacks->entries[i].history);
	}
	free(stacks->entries);
	free(stacks->chains);
}

static size_t bytes_for(const struct trace *trace)
{
	return trace ? sizeof(struct stack) + footprint(trace_size(trace)) : SMALLEST_STACK_BYTES;
}

static uint32_t *chain_of(const struct stacks *stacks, const struct view *view,
			  const struct trace *trace)
{
	return &stacks->chains[hash_add(trace->id, view->other) & stacks->chain_mask];
}

static void drop_history(struct stacks *stacks, struct stack *stack)
{
	budget_free(&stacks->histories, stack->history, sizeof(*stack->history));
	stack->history = NULL;
}

static void remove_stack(struct stacks *stacks, uint32_t index)
{
	struct stack *stack = &stacks->entries[index];

	if (stack->trace) {
		uint32_t *link = chain_of(stacks, stack->view, stack->trace);

		while (*link != index)
			link = &stacks->entries[*link].next;
		*link = stack->next;
	}
	stacks->entries[stack->before].after = stack->after;
	stacks->entries[stack->after].before = stack->before;
	stack->view->stack_count--;
	stacks->used -= bytes_for(stack->trace);
	drop_history(stacks, stack);
	trace_release(stack->trace);
	*stack = (struct stack){
		.next = stacks->free_list,
		.epoch = (stack->epoch + 1) & EPOCH_MASK,
	};
	stacks->free_list = index;
}

struct candidate {
	uint64_t rank; /* the lowest go first */
	uint32_t index;
};

#define RANK_RECENT ((uint64_t)1 << 62)
#define RANK_LIVE ((uint64_t)1 << 63)

/* What made the peak is worth as much as what is live. Both count as a share of their own view's,
 * so that a large process cannot crowd out a small one's stacks. */
static uint64_t rank_of(struct stack *stack)
{
	stack_settle_peak(stack);

	double share =
		(double)MAX(stack->cost.live_bytes, stack->cost.peak_bytes) /
		(double)MAX(MAX(stack->view->cost.peak_bytes, stack->view->cost.live_bytes), 1);

	if (stack->cost.live_count || stack->cost.peak_bytes)
		return RANK_LIVE | (uint64_t)(share * (double)RANK_RECENT);
	return (stack->recent ? RANK_RECENT : 0) | MIN(stack->cost.total_bytes, RANK_RECENT - 1);
}

static int by_rank(const void *left, const void *right)
{
	return COMPARE(((const struct candidate *)left)->rank,
		       ((const struct candidate *)right)->rank);
}

static void withdraw(struct stacks *stacks)
{
	stacks->hooks.withdraw_handles(stacks->hooks.context);
	stacks->withdrawn = true;
	for (uint32_t i = 0; i < stacks->count; i++)
		stacks->entries[i].recent = false;
}

static void fold_into_other(struct stacks *stacks, const struct stack *stack)
{
	struct stack *other = &stacks->entries[stack->view->other];

	stack_settle_peak(other);
	cost_add(&other->cost, &stack->cost);
	other->inherited_bytes += stack->inherited_bytes;
	for (size_t i = 0; stack->history && other->history && i < TIMELINE_POINTS; i++)
		other->history->live_bytes[i] += stack->history->live_bytes[i];
}

static void sweep(struct stacks *stacks)
{
	SCOPED struct candidate *candidates = NEW_ARRAY(struct candidate, stacks->count);
	bool folded = false, handles_out = !stacks->withdrawn;
	size_t count = 0;

	for (uint32_t i = 0; i < stacks->count; i++)
		if (stacks->entries[i].trace)
			candidates[count++] = (struct candidate){ rank_of(&stacks->entries[i]), i };
	SORT(candidates, count, by_rank);
	for (const struct candidate *victim = candidates; victim < candidates + count; victim++) {
		const struct stack *stack = &stacks->entries[victim->index];
		unsigned goal = victim->rank < RANK_RECENT ? EVICT_DOWN_TO : FOLD_DOWN_TO;
		bool live = stack->cost.live_count;

		if (stacks->used <= stacks->limit / 8 * goal)
			break;
		folded |= live;
		handles_out |= stack->recent;
		stack->view->losses.counts[live ? LOSS_FOLDED : LOSS_EVICTED]++;
		fold_into_other(stacks, stack);
		remove_stack(stacks, victim->index);
	}
	if (handles_out)
		stacks->hooks.withdraw_handles(stacks->hooks.context);
	if (folded)
		stacks->hooks.retarget(stacks->hooks.context);
	stacks->withdrawn = false;
}

/* 0 if not even a sweep makes room. */
static uint32_t add_stack(struct stacks *stacks, struct view *view, const struct trace *trace)
{
	size_t bytes = bytes_for(trace);

	if (stacks->used + bytes > stacks->limit)
		sweep(stacks);
	else if (!stacks->withdrawn && stacks->used > stacks->limit / 8 * WITHDRAW_AT)
		withdraw(stacks);
	if (stacks->used + bytes > stacks->limit)
		return 0;

	uint32_t index = stacks->free_list ?: stacks->count++;
	struct stack *stack = &stacks->entries[index];

	stacks->free_list = stack->next;
	stacks->used += bytes;
	stack->view = view;
	stack->trace = trace ? trace_copy(trace) : NULL;
	stack->after = trace ? view->other : index;
	stack->before = trace ? stacks->entries[view->other].before : index;
	stacks->entries[stack->before].after = stacks->entries[stack->after].before = index;
	view->stack_count++;
	return index;
}

void stacks_open_view(struct stacks *stacks, struct view *view)
{
	*view = (struct view){ 0 };
	view->other = add_stack(stacks, view, NULL);
	/* The profile keeps far fewer views than the table has room for. */
	if (!view->other)
		abort();
}

void stacks_close_view(struct stacks *stacks, struct view *view)
{
	while (view->stack_count)
		remove_stack(stacks, stacks->entries[view->other].before);
}

void stacks_forget_histories(struct stacks *stacks, const struct view *view)
{
	for_each_stack(index, stacks, view)
		drop_history(stacks, &stacks->entries[index]);
}

void stacks_record(struct stacks *stacks, struct view *view, const struct timeline *timeline,
		   bool doubled)
{
	struct budget *budget = &stacks->histories;

	for_each_stack(index, stacks, view) {
		struct stack *stack = &stacks->entries[index];

		stack_settle_peak(stack);
		if (budget->used > budget->limit / 4 * 3 &&
		    MAX(stack->cost.live_bytes, stack->cost.peak_bytes) <=
			    view->cost.peak_bytes / HISTORY_SHARE)
			drop_history(stacks, stack);
		else if (!stack->history && stack->cost.live_bytes)
			stack->history = budget_allocate(budget, sizeof(*stack->history));
		if (!stack->history)
			continue;
		if (doubled)
			history_halve(stack->history, stack->inherited_bytes);
		stack->history->live_bytes[timeline->count - 1] = (float)stack->cost.live_bytes;
	}
}

static uint32_t unattributed(struct view *view)
{
	view->losses.counts[LOSS_UNATTRIBUTED]++;
	return view->other;
}

uint32_t stacks_intern(struct stacks *stacks, struct view *view, const struct trace *trace)
{
	uint32_t *chain = chain_of(stacks, view, trace);
	uint32_t index;

	for (index = *chain; index; index = stacks->entries[index].next)
		if (stacks->entries[index].view == view &&
		    trace_equal(stacks->entries[index].trace, trace))
			return index;
	index = add_stack(stacks, view, trace);
	if (!index)
		return unattributed(view);
	stacks->entries[index].next = *chain;
	*chain = index;
	return index;
}

uint32_t stacks_handle(const struct stacks *stacks, uint32_t index)
{
	return (uint32_t)stacks->entries[index].epoch << STACK_INDEX_BITS | index;
}

uint32_t stacks_resolve(struct stacks *stacks, struct view *view, uint32_t handle)
{
	uint32_t index = handle & INDEX_MASK;

	if (index < stacks->count && stacks->entries[index].view == view &&
	    stacks_handle(stacks, index) == handle)
		return index;
	return unattributed(view);
}
