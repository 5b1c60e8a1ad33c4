#include "user/profile/stacks.h"

#include "bpf/abi/records.h"

#define INDEX_MASK ((1U << STACK_INDEX_BITS) - 1)
#define EPOCH_MASK ((1U << (32 - STACK_INDEX_BITS)) - 1)

/* A stack takes more of the budget than this, with its trace and its row in a snapshot. */
#define LEAST_BYTES_PER_STACK (2 * sizeof(struct stack))

/* This share of the indexes is kept for the `other` rows, which must always find one. */
#define OTHER_ROWS_SHARE 16

/* In a view that is short of memory, only stacks with this share of it have a history. */
#define HISTORY_SHARE 1000

void stacks_init(struct stacks *stacks, struct total_budget *total)
{
	uint32_t capacity = MIN(total->limit / LEAST_BYTES_PER_STACK, INDEX_MASK);

	*stacks = (struct stacks){
		.epochs = NEW_ARRAY(uint16_t, capacity),
		.frames.table.budget = &stacks->frame_budget,
		.frame_budget = budget_in(total),
		.total = total,
	};
	sparse_array_init(&stacks->array, capacity, sizeof(struct stack));
	stacks->entries = (struct stack *)stacks->array.elements;
	while (stacks->array.taken_count < STACK_FIRST_HANDLE)
		sparse_array_take(&stacks->array);
}

void stacks_deinit(struct stacks *stacks)
{
	sparse_array_deinit(&stacks->array);
	hash_table_clear(&stacks->frames.table);
	free(stacks->epochs);
	hash_table_clear(&stacks->by_trace.table);
}

static size_t bytes_for(const struct trace *trace)
{
	return sizeof(struct stack) +
	       (trace ? footprint(trace_size(trace)) + HASH_ENTRY_BYTES(sizeof(uint32_t)) : 0);
}

/* Traces that differ can have one id, as when a file is loaded twice, so a key has a chain. */
static uint64_t key_of(const struct view *view, const struct trace *trace)
{
	return hash_add(trace->id, view->other);
}

static void drop_history(struct stack *stack)
{
	stack->view->history_count -= stack->history != NULL;
	budget_free(&stack->view->budget, stack->history, sizeof(*stack->history));
	stack->history = NULL;
}

void stacks_remove(struct stacks *stacks, uint32_t index)
{
	struct stack *stack = &stacks->entries[index];

	if (stack->trace) {
		const uint64_t key = key_of(stack->view, stack->trace);
		uint32_t *first = MAP_FIND(&stacks->by_trace, key), *link = first;

		while (*link != index)
			link = &stacks->entries[*link].next;
		*link = stack->next;
		if (!*first)
			hash_table_remove(&stacks->by_trace.table, key);
	}
	stacks->entries[stack->before].after = stack->after;
	stacks->entries[stack->after].before = stack->before;
	stack->view->stack_count--;
	budget_refund(&stack->view->budget, bytes_for(stack->trace));
	drop_history(stack);
	frame_counts_remove(&stacks->frames, stack->trace);
	trace_release(stack->trace);
	stacks->epochs[index] = (stack->epoch + 1) & EPOCH_MASK;
	sparse_array_give_back(&stacks->array, index);
}

void stacks_clear_recent(struct stacks *stacks)
{
	for (uint32_t i = 0; i < stacks->array.end; i++)
		if (stacks->entries[i].recent) /* a write would make a free entry resident */
			stacks->entries[i].recent = false;
}

bool stacks_are_full(const struct stacks *stacks)
{
	const struct sparse_array *array = &stacks->array;

	return array->taken_count >= array->capacity - array->capacity / OTHER_ROWS_SHARE;
}

static uint32_t add_stack(struct stacks *stacks, struct view *view, const struct trace *trace)
{
	/* The profile keeps far fewer views than there are indexes for their `other` rows. */
	if (stacks->array.taken_count == stacks->array.capacity)
		abort();

	uint32_t index = sparse_array_take(&stacks->array);
	struct stack *stack = &stacks->entries[index];

	budget_charge(&view->budget, bytes_for(trace));
	frame_counts_add(&stacks->frames, trace, &view->frame_count);
	stack->epoch = stacks->epochs[index];
	stack->view = view;
	stack->trace = trace ? trace_copy(trace) : NULL;
	stack->after = trace ? view->other : index;
	stack->before = trace ? stacks->entries[view->other].before : index;
	stacks->entries[stack->before].after = stacks->entries[stack->after].before = index;
	view->stack_count++;
	if (stacks_are_full(stacks))
		stacks->total->until_review = -1;
	return index;
}

void stacks_open_view(struct stacks *stacks, struct view *view)
{
	*view = (struct view){ .budget = budget_in(stacks->total) };
	view->other = add_stack(stacks, view, NULL);
}

void stacks_close_view(struct stacks *stacks, struct view *view)
{
	while (view->stack_count)
		stacks_remove(stacks, stacks->entries[view->other].before);
	frame_counts_disown(&stacks->frames, &view->frame_count);
	free(view->watched);
	view->watched = NULL;
	view->watched_count = 0;
}

void stacks_forget_histories(struct stacks *stacks, const struct view *view)
{
	for_each_stack(index, stacks, view)
		drop_history(&stacks->entries[index]);
}

static bool is_small(struct stack *stack)
{
	stack_settle_peak(stack);
	return MAX(stack->cost.live_bytes, stack->cost.peak_bytes) <=
	       stack->view->cost.peak_bytes / HISTORY_SHARE;
}

void stacks_shed_histories(struct stacks *stacks, struct view *view)
{
	view->sheds_histories = true;
	for_each_stack(index, stacks, view)
		if (is_small(&stacks->entries[index]))
			drop_history(&stacks->entries[index]);
}

void stacks_watch(struct stacks *stacks, uint32_t index)
{
	struct view *view = stacks->entries[index].view;

	stacks->entries[index].is_watched = true;
	*APPEND(view->watched, view->watched_count) = index;
}

void stacks_record(struct stacks *stacks, struct view *view, const struct timeline *timeline,
		   bool doubled)
{
	/* Each needs as much again for its copy in a snapshot. */
	size_t affordable =
		total_budget_left(stacks->total) / (2 * footprint(sizeof(struct history)));

	if (total_budget_load(stacks->total) < stacks->total->limit / 4)
		view->sheds_histories = false;

	size_t count = view->watched_count;

	view->watched_count = 0;
	for (size_t i = 0; i < count; i++) {
		uint32_t index = view->watched[i];
		struct stack *stack = &stacks->entries[index];

		if (is_small(stack) &&
		    (view->sheds_histories || (!affordable && !stack->history))) {
			drop_history(stack);
		} else if (!stack->history && stack->cost.live_bytes) {
			stack->history = budget_overdraw(&view->budget, sizeof(*stack->history));
			view->history_count++;
			affordable -= affordable > 0;
		}
		stack->is_watched = stack->history || stack->cost.live_bytes;
		if (stack->is_watched)
			view->watched[view->watched_count++] = index;
		if (stack->history)
			history_record(stack->history, timeline, doubled, &stack->cost,
				       stack->resident_bytes + stack->swapped_bytes,
				       stack->most_bytes);
	}
}

static uint32_t unattributed(struct view *view)
{
	view->losses.counts[LOSS_UNATTRIBUTED]++;
	return view->other;
}

uint32_t stacks_intern(struct stacks *stacks, struct view *view, const struct trace *trace)
{
	const uint32_t *first = MAP_FIND(&stacks->by_trace, key_of(view, trace));
	uint32_t index;

	for (index = first ? *first : 0; index; index = stacks->entries[index].next)
		if (stacks->entries[index].view == view &&
		    trace_equal(stacks->entries[index].trace, trace))
			return index;
	if (stacks_are_full(stacks))
		return unattributed(view);
	index = add_stack(stacks, view, trace);
	stacks->entries[index].next = first ? *first : 0;
	*MAP_ADD(&stacks->by_trace, key_of(view, trace)) = index;
	return index;
}

uint32_t stacks_handle(const struct stacks *stacks, uint32_t index)
{
	return (uint32_t)stacks->entries[index].epoch << STACK_INDEX_BITS | index;
}

struct stack *stacks_find(struct stacks *stacks, const struct view *view, uint32_t handle)
{
	uint32_t index = handle & INDEX_MASK;

	if (index < stacks->array.end && stacks->entries[index].view == view &&
	    stacks_handle(stacks, index) == handle)
		return &stacks->entries[index];
	return NULL;
}

uint32_t stacks_resolve(struct stacks *stacks, struct view *view, uint32_t handle)
{
	return stacks_find(stacks, view, handle) ? handle & INDEX_MASK : unattributed(view);
}
