#include "user/profile/heap.h"

#include "bpf/abi/sites.h"
#include "user/base/clock.h"

#include <math.h>

/* A block that is in realloc is kept under its address with this bit set. */
#define PENDING ((uint64_t)1 << 63)
/* And with this one too, if the address has been reused and its new block is in realloc as well. */
#define OVERTAKEN ((uint64_t)1 << 62)

#define MILLISECONDS_A_SECOND (SECOND / MILLISECOND)
/* How long before a new epoch's first block it begins, in milliseconds. Younger blocks keep their
 * exact age. */
#define EPOCH_LEAD (3600 * MILLISECONDS_A_SECOND)

#define MAX_ALLOCATIONS_BETWEEN 16

void image_drop_blocks(struct image *image)
{
	if (image->blocks)
		image->views[VIEW_HEAP].losses.counts[LOSS_THINNED] =
			live_blocks_thinned(image->blocks);
	live_blocks_destroy(image->blocks);
	budget_free(&image->block_budget, image->older, sizeof(*image->older));
	image->blocks = NULL;
	image->older = NULL;
}

/* In milliseconds on the records' clock. */
static uint64_t birth_of(const struct image *image, const struct block *block)
{
	return block->born_in_seconds ? block->born * MILLISECONDS_A_SECOND
				      : image->birth_epoch + block->born;
}

static void observe_block(void *context, const struct block *block, int sign)
{
	const struct image *image = context;
	const struct timeline *timeline = &image->timeline;
	struct stacks *stacks = image->stacks;
	struct history *history = stacks->entries[block->stack].history;
	uint64_t birth = birth_of(image, block) * MILLISECOND;

	stacks_hold(stacks, block->stack, block->size, block->weight, sign);
	if (block->reuses_older)
		stacks->entries[block->stack].reuse_count += sign * (uint64_t)block->weight;
	/* Blocks that are younger than the last point are counted when the next is added. */
	if (history && birth < timeline_time(timeline, timeline->count - 1))
		history->born_bytes[birth < timeline->start
					    ? 0
					    : (birth - timeline->start) / timeline->step + 1] +=
			(uint32_t)(sign * (uint64_t)block->size * block->weight);
}

struct discount {
	struct image *image;
	uint64_t time;
};

static void discount_if_young(void *context, struct block *block)
{
	const struct discount *discount = context;
	struct image *image = discount->image;
	struct history *history = image->stacks->entries[block->stack].history;

	if (!block_is_younger(image, block, image->options->min_age, discount->time))
		return;
	stacks_hold(image->stacks, block->stack, block->size, block->weight, -1);
	if (history) {
		history->young_bytes += (uint64_t)block->size * block->weight;
		history->young_count += block->weight;
	}
}

void image_freeze_heap(struct image *image, uint64_t time)
{
	if (!image->blocks)
		return;
	if (image->options->min_age)
		live_blocks_visit(image->blocks, discount_if_young,
				  &(struct discount){ image, time });
	image_drop_blocks(image);
}

static void add_block(struct image *image, struct block block)
{
	if (!live_blocks_add(image->blocks, block) && block_is_in_place(&block))
		image->views[VIEW_HEAP].losses.counts[LOSS_RELEASES]++;
}

/* The inverse of the chance that the block was sampled, rounded at random so as not to bias it. */
static uint32_t sampled_weight(struct image *image, uint64_t size, uint64_t mean)
{
	double weight = -1 / expm1(-(double)(size + SAMPLE_PADDING) / (double)mean);

	return (uint32_t)(weight + (double)(random_next(&image->options->seed) >> 11) * 0x1p-53);
}

static void open_heap(struct image *image)
{
	if (image->blocks)
		return;
	image->blocks = live_blocks_create(&image->block_budget, random_next(&image->options->seed),
					   observe_block, image);
	image->older = budget_overdraw(&image->block_budget, sizeof(*image->older));
}

struct new_epoch {
	const struct image *image;
	uint64_t start;
};

static void move_to_epoch(void *context, struct block *block)
{
	const struct new_epoch *epoch = context;
	uint64_t birth = birth_of(epoch->image, block);

	block->born_in_seconds = birth < epoch->start;
	block->born = birth < epoch->start ? birth / MILLISECONDS_A_SECOND : birth - epoch->start;
}

/* A block has the bits for 199 days of milliseconds. When those have run out a new epoch begins,
 * and the blocks from before it count in seconds, which last for centuries. */
static uint64_t birth_at(struct image *image, uint64_t time)
{
	uint64_t birth = MAX(time / MILLISECOND, image->birth_epoch);

	if ((birth - image->birth_epoch) >> BIRTH_BITS) {
		struct new_epoch epoch = { image, birth - EPOCH_LEAD };

		live_blocks_visit(image->blocks, move_to_epoch, &epoch);
		image->birth_epoch = epoch.start;
	}
	return birth - image->birth_epoch;
}

/* Raises what is counted for the older block in realloc to BYTES. Where some blocks go unseen, a
 * small one that is unknown need not be older. */
static void count_older_realloc(struct image *image, uint64_t bytes)
{
	struct older_realloc *call = &image->older->realloc;

	bytes = MIN(bytes, call->max_size);
	if (bytes <= call->counted || (!image->facts.sees_every_block &&
				       bytes < MAX(SURE_AT_MEANS * image->facts.sample_bytes, MIB)))
		return;
	image->facts.reallocated_bytes += bytes - call->counted;
	image->older->reallocated_within += call->has_own_mapping ? 0 : bytes - call->counted;
	call->counted = bytes;
}

static void begin_older_realloc(struct image *image, uint64_t address)
{
	const struct range *region = ranges_find(&image->regions.ranges, address);

	image->older->realloc = (struct older_realloc){
		.address = address,
		.max_size = region && region->stack == BEFORE_TRACING ? region->end - address : 0,
		.older_bytes = image->regions.older_bytes,
		.has_own_mapping = region && region->is_block,
	};
}

/* A block that had a mapping to itself was as large as the mapping that the call took away. */
static void end_older_realloc(struct image *image)
{
	struct older_realloc *call = &image->older->realloc;

	call->has_own_mapping |= image->regions.older_bytes < call->older_bytes;
	count_older_realloc(image, excess(call->older_bytes, image->regions.older_bytes));
	call->has_ended = !call->counted;
	if (call->counted)
		call->address = 0;
}

/* A block that kept its place was about as large as it is now. One that was copied is taken to have
 * doubled. Other threads' allocations may come before the new block's. */
static void follow_older_realloc(struct image *image, const struct allocation *allocation)
{
	struct older_realloc *call = &image->older->realloc;

	if (allocation->address == call->address)
		count_older_realloc(image, allocation->size);
	else if (!call->allocations && image->facts.sees_every_block)
		count_older_realloc(image, allocation->size / 2);
	if (allocation->address == call->address || ++call->allocations == MAX_ALLOCATIONS_BETWEEN)
		*call = (struct older_realloc){ 0 };
}

static void note_resize(struct image *image, const struct allocation *allocation)
{
	struct history *history = image->stacks->entries[allocation->stack].history;
	double gain = (double)allocation->size - (double)image->older->resized_bytes;

	if (history && image->older->resized == RESIZED_OLDER) {
		history->resizes.older_count++;
	} else if (history) {
		history->resizes.count++;
		history->resizes.own_count += image->older->resized_stack == allocation->stack;
		history->resizes.bytes += gain;
		history->resizes.squares += gain * gain;
	}
	image->older->resized = RESIZED_NONE;
}

void image_allocate(struct image *image, const struct allocation *allocation)
{
	uint64_t mean = image->facts.sample_bytes;
	uint32_t weight = mean ? sampled_weight(image, allocation->size, mean) : allocation->weight;

	open_heap(image);
	if (mean)
		image->facts.sees_every_block = false;
	if (image->older->realloc.has_ended)
		follow_older_realloc(image, allocation);
	if (image->older->resized && image->facts.sees_every_block)
		note_resize(image, allocation);
	stacks_request(image->stacks, allocation->stack, allocation->size, weight);
	add_block(image, (struct block){
				 .address = allocation->address,
				 .size = allocation->size,
				 .stack = allocation->stack,
				 .weight = weight,
				 .born = birth_at(image, allocation->time),
				 .reuses_older = image->older_releases &&
						 older_blocks_take_address(image->older,
									   allocation->address),
			 });
	view_note_rise(&image->views[VIEW_HEAP], allocation->time);
	total_budget_enforce(image->stacks->total);
}

enum taken { TAKEN, OLDER, SEEN_TWICE };

/* Under sampling, a block that seems OLDER may also be one that was passed over. */
static enum taken take_block(struct image *image, uint64_t address, struct block *block)
{
	open_heap(image);

	bool is_new = older_blocks_is_new_release(image->older, address);

	if (live_blocks_remove(image->blocks, address, block)) {
		if (block->reuses_older)
			older_blocks_note_freed(image->older, address);
		return TAKEN;
	}
	if (image->facts.sample_bytes || live_blocks_thinned(image->blocks))
		image->facts.sees_every_block = false;
	if (!is_new || !has_older_blocks(&image->facts))
		return SEEN_TWICE;
	image->older_releases++;
	older_blocks_note_freed(image->older, address);
	return OLDER;
}

static void note_life(struct image *image, const struct block *block, uint64_t time)
{
	struct stack *stack = &image->stacks->entries[block->stack];

	if (block_is_younger(image, block, TEMPORARY_LIFE + MILLISECOND, time)) {
		stack->cost.temporary_count += block->weight;
		stack->view->cost.temporary_count += block->weight;
	} else if (stack->history) {
		float life = (float)in_seconds(time - birth_of(image, block) * MILLISECOND);

		stack->history->longest_life = MAX(stack->history->longest_life, life);
		if (!stack->history->first_release)
			stack->history->first_release = image->timeline.count;
	}
}

void image_release(struct image *image, uint64_t address, uint64_t time)
{
	struct block block;

	/* A realloc that was left by an exception or a longjmp leaves its block pending. */
	if (take_block(image, address, &block) == TAKEN ||
	    live_blocks_remove(image->blocks, address | PENDING, &block))
		note_life(image, &block, time);
}

void image_spend_time(struct image *image, uint32_t stack)
{
	image->stacks->entries[stack].cost.time_samples++;
	image->stacks->entries[stack].recent = true;
	image->views[VIEW_HEAP].cost.time_samples++;
	total_budget_enforce(image->stacks->total);
}

void image_begin_release(struct image *image, uint64_t address)
{
	struct block block, earlier;
	enum taken taken = take_block(image, address, &block);

	if (taken == OLDER)
		begin_older_realloc(image, address);
	if (taken != TAKEN)
		return;
	block.address |= PENDING;
	if (live_blocks_remove(image->blocks, block.address, &earlier)) {
		earlier.address |= OVERTAKEN;
		add_block(image, earlier);
	}
	add_block(image, block);
}

void image_finish_release(struct image *image, uint64_t address, uint64_t time)
{
	struct block block;

	if (!image->blocks)
		return;
	if (live_blocks_remove(image->blocks, address | PENDING | OVERTAKEN, &block) ||
	    live_blocks_remove(image->blocks, address | PENDING, &block)) {
		note_life(image, &block, time);
		image->older->resized = RESIZED_KNOWN;
		image->older->resized_bytes = block.size;
		image->older->resized_stack = block.stack;
		return;
	}
	image->older->resized = RESIZED_OLDER;
	if (image->older->realloc.address == address && !image->older->realloc.has_ended)
		end_older_realloc(image);
}

void image_cancel_release(struct image *image, uint64_t address)
{
	struct block block;

	if (!image->blocks)
		return;
	older_blocks_take_address(image->older, address);
	if (image->older->realloc.address == address)
		image->older->realloc.address = 0;
	if (live_blocks_remove(image->blocks, address | PENDING, &block)) {
		block.address = address;
		add_block(image, block);
	}
}

bool block_is_in_place(const struct block *block)
{
	return !(block->address & PENDING);
}

bool block_is_younger(const struct image *image, const struct block *block, uint64_t age,
		      uint64_t time)
{
	return birth_of(image, block) + age / MILLISECOND > time / MILLISECOND;
}
