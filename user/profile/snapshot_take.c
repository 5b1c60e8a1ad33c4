#include "user/profile/snapshot_take.h"
#include "user/profile/region_copies.h"

#define MAX_LISTED_PER_STACK 1000

/* What one pass over an image's blocks collects. */
struct block_survey {
	const struct image *source;
	struct image_snapshot *image;
	const uint32_t *row_of_stack;
	uint64_t min_age, time;
	uint32_t listed_per_stack;
};

static void survey_block(void *context, struct block *block)
{
	struct block_survey *survey = context;
	struct view_snapshot *heap = &survey->image->views[VIEW_HEAP];
	uint32_t row = survey->row_of_stack[block->stack];

	if (survey->min_age &&
	    block_is_younger(survey->source, block, survey->min_age, survey->time)) {
		struct cost young = {
			.live_bytes = -((uint64_t)block->size * block->weight),
			.live_count = -(uint64_t)block->weight,
			.live_variance = -variance_of(block->size, block->weight),
		};

		cost_add(&heap->rows[row].cost, &young);
		cost_add(&heap->cost, &young);
	} else if (heap->rows[row].block_count < survey->listed_per_stack &&
		   block_is_in_place(block)) {
		heap->rows[row].block_count++;
		*APPEND(survey->image->listed, survey->image->listed_count) =
			(struct listed_block){ block->address, block->size, row };
	}
}

static void copy_view(struct view_snapshot *copy, const struct view *view, struct stacks *stacks,
		      uint32_t *row_of_stack)
{
	*copy = (struct view_snapshot){
		.cost = view->cost,
		.peak_time = view->peak_time,
		.losses = view->losses,
	};
	if (!row_of_stack)
		return;
	copy->rows = NEW_ARRAY(struct row, view->stack_count);
	for_each_stack(index, stacks, view) {
		struct stack *stack = &stacks->entries[index];
		const size_t history_size = sizeof(*stack->history);

		if (!stack->cost.total_count && !stack->cost.time_samples)
			continue;
		stack_settle_peak(stack);
		row_of_stack[index] = copy->row_count;
		copy->rows[copy->row_count++] = (struct row){
			.trace = trace_retain(stack->trace),
			.cost = stack->cost,
			.history = stack->history
					   ? xmemdup(stack->history, history_size, history_size)
					   : NULL,
			.held_bytes = stack->cost.live_bytes +
				      (stack->history ? stack->history->young_bytes : 0),
			.held_count = stack->cost.live_count +
				      (stack->history ? stack->history->young_count : 0),
			.reuse_count = stack->reuse_count,
			.stack = index,
		};
	}
}

static uint32_t listed_per_stack(const struct view_snapshot *heap)
{
	size_t live_rows = 1;

	for (size_t i = 0; i < heap->row_count; i++)
		live_rows += heap->rows[i].cost.live_count > 0;
	return MIN(MAX_LISTED_BLOCKS / live_rows + 1, MAX_LISTED_PER_STACK);
}

/* The pages view's rows get their figures from the regions, when those are gathered. */
static void copy_residency(struct image_snapshot *copy, const struct image *image, uint64_t time)
{
	struct rss_account *account = &copy->account;

	if (!image->residency.time)
		return;
	copy->has_residency = true;
	*account = account_of_residency(&image->residency, &image->facts.size, time);
	account->is_outdated &= image->facts.ended != 0;
	for (enum memory_kind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
		account->older_at_start[kind] = MAX(image->regions.at_start.older[kind], 0);
	if (!image_accounts_for_heap(copy))
		account_merge_heap(account);
	for_each_row(row, &copy->views[VIEW_HEAP]) {
		const struct stack *stack = &image->stacks->entries[row->stack];

		row->resident_bytes = stack->resident_bytes;
		row->swapped_bytes = stack->swapped_bytes;
	}
}

/* Without ROW_OF_STACK, which is scratch memory, it copies no rows. */
static void copy_image(struct image_snapshot *copy, struct image *image, uint64_t time,
		       uint32_t *row_of_stack)
{
	struct block_survey survey = {
		.source = image,
		.image = copy,
		.row_of_stack = row_of_stack,
		.min_age = image->options->min_age,
		.time = image->facts.ended ?: time,
	};

	*copy = (struct image_snapshot){
		.facts = image->facts,
		.timeline = image->timeline,
		.now = image_point(image),
	};
	for_each_view(view)
		copy_view(&copy->views[view], &image->views[view], image->stacks, row_of_stack);
	copy->views[VIEW_PAGES].older_at_peak = image->regions.older_at_peak;
	if (image->blocks)
		copy->views[VIEW_HEAP].losses.counts[LOSS_THINNED] =
			live_blocks_thinned(image->blocks);
	if (!row_of_stack)
		return;
	copy->regions = regions_copy(&image->regions, &copy->region_count);
	copy_residency(copy, image, survey.time);
	if (!image->blocks)
		return;
	if (image->options->list_blocks)
		survey.listed_per_stack = listed_per_stack(&copy->views[VIEW_HEAP]);
	if (survey.min_age || survey.listed_per_stack)
		live_blocks_visit(image->blocks, survey_block, &survey);
}

static bool is_in_scope(const struct image *image, struct scope scope)
{
	return (!image->facts.ended || image->facts.ended >= scope.ended_since) &&
	       (!scope.pid || image->facts.pid == scope.pid);
}

struct snapshot *snapshot_take(struct profile *profile, uint64_t time, struct scope scope)
{
	for (struct image *image = profile->images; image; image = image->next)
		if (is_in_scope(image, scope))
			image_advance(image, image->facts.ended ?: time);
	profile_review_budget(profile);

	struct snapshot *snapshot = NEW(struct snapshot);
	SCOPED uint32_t *row_of_stack =
		scope.brief ? NULL : NEW_ARRAY(uint32_t, profile->stacks.array.end);

	snapshot->references = 1;
	snapshot->taken = time;
	snapshot->min_age = profile->options.min_age;
	snapshot->lists_blocks = profile->options.list_blocks;
	snapshot->losses = profile->losses;
	snapshot->ranks_processes = profile->options.is_shared;
	for (struct image *image = profile->images; image; image = image->next) {
		if (!is_in_scope(image, scope))
			continue;

		struct image_snapshot *copy = APPEND(snapshot->images, snapshot->image_count);

		copy_image(copy, image, time, row_of_stack);
		for_each_view(view)
			losses_add(&snapshot->losses, &copy->views[view].losses);
	}
	total_budget_note_snapshot(&profile->total);
	return snapshot;
}
