/* An image's heap view, as its blocks come and go. */
#include "user/base/clock.h"
#include "user/profile/profile.h"

#include <math.h>

/* A block that is in realloc is kept under its address with this bit set. */
#define PENDING ((uint64_t)1 << 63)
/* And with this one too, if the address has been reused and its new block is in realloc as well. */
#define OVERTAKEN ((uint64_t)1 << 62)

#define MILLISECONDS_A_SECOND (SECOND / MILLISECOND)
/* How long before a new epoch's first block it begins, in milliseconds. Younger blocks keep their
 * exact age. */
#define EPOCH_LEAD (3600 * MILLISECONDS_A_SECOND)

void image_drop_blocks(struct image *image)
{
	if (image->blocks)
		image->views[VIEW_HEAP].losses.counts[LOSS_THINNED] =
			live_blocks_thinned(image->blocks);
	live_blocks_destroy(image->blocks);
	budget_free(&image->block_budget, image->vacancies, sizeof(*image->vacancies));
	image->blocks = NULL;
	image->vacancies = NULL;
}

static void observe_block(void *context, const struct block *block, int sign)
{
	struct stacks *stacks = &((struct image *)context)->profile->stacks;

	stacks_hold(stacks, block->stack, block->size, block->weight, sign);
	if (block->is_heir)
		stacks->entries[block->stack].inherited_bytes +=
			sign * (uint64_t)block->size * block->weight;
}

struct discount {
	struct image *image;
	uint64_t time;
};

static void discount_if_young(void *context, struct block *block)
{
	const struct discount *discount = context;
	struct profile *profile = discount->image->profile;
	struct history *history = profile->stacks.entries[block->stack].history;

	if (!block_is_younger(discount->image, block, profile->options.min_age, discount->time))
		return;
	stacks_hold(&profile->stacks, block->stack, block->size, block->weight, -1);
	if (history)
		history->young_bytes += (uint64_t)block->size * block->weight;
}

void image_freeze_heap(struct image *image, uint64_t time)
{
	if (!image->blocks)
		return;
	if (image->profile->options.min_age)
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
static uint32_t sampled_weight(struct profile *profile, uint64_t size, uint64_t mean)
{
	double weight = -1 / expm1(-(double)(size + SAMPLE_PADDING) / (double)mean);

	return (uint32_t)(weight + (double)(random_next(&profile->options.seed) >> 11) * 0x1p-53);
}

static void open_heap(struct image *image)
{
	struct profile *profile = image->profile;

	if (image->blocks)
		return;
	image->blocks = live_blocks_create(
		&image->block_budget, random_next(&profile->options.seed), observe_block, image);
	image->vacancies = budget_overdraw(&image->block_budget, sizeof(*image->vacancies));
}

/* In milliseconds on the records' clock. */
static uint64_t birth_of(const struct image *image, const struct block *block)
{
	return block->born_in_seconds ? block->born * MILLISECONDS_A_SECOND
				      : image->birth_epoch + block->born;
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

void image_allocate(struct image *image, const struct allocation *allocation)
{
	struct profile *profile = image->profile;
	uint64_t mean = image->facts.sample_bytes;
	uint32_t weight =
		mean ? sampled_weight(profile, allocation->size, mean) : allocation->weight;

	open_heap(image);
	stacks_request(&profile->stacks, allocation->stack, allocation->size, weight);
	add_block(image, (struct block){
				 .address = allocation->address,
				 .size = allocation->size,
				 .stack = allocation->stack,
				 .weight = weight,
				 .born = birth_at(image, allocation->time),
				 .is_heir = image->vacancies->count &&
					    vacancies_take(image->vacancies, allocation->address),
			 });
	view_note_rise(&image->views[VIEW_HEAP], allocation->time);
	pool_keep(&profile->pool);
}

/* False for a block that is not known. */
static bool take_block(struct image *image, uint64_t address, struct block *block)
{
	open_heap(image);

	bool known = live_blocks_remove(image->blocks, address, block);

	if (!known && (image->facts.sample_bytes || live_blocks_thinned(image->blocks)))
		image->facts.sees_every_block = false;
	if (known)
		vacancies_release(image->vacancies, address,
				  block->is_heir ? RELEASED_HEIR : RELEASED_OTHER);
	else if (image->facts.sees_every_block && has_older_blocks(&image->facts))
		vacancies_release(image->vacancies, address, RELEASED_UNKNOWN);
	return known;
}

static void count_if_temporary(struct image *image, const struct block *block, uint64_t time)
{
	struct stack *stack = &image->profile->stacks.entries[block->stack];

	if (block_is_younger(image, block, TEMPORARY_LIFE + MILLISECOND, time)) {
		stack->cost.temporary_count += block->weight;
		stack->view->cost.temporary_count += block->weight;
	}
}

void image_release(struct image *image, uint64_t address, uint64_t time)
{
	struct block block;

	/* A realloc that was left by an exception or a longjmp leaves its block pending. */
	if (take_block(image, address, &block) ||
	    live_blocks_remove(image->blocks, address | PENDING, &block))
		count_if_temporary(image, &block, time);
}

void image_spend_time(struct image *image, uint32_t stack)
{
	image->profile->stacks.entries[stack].cost.time_samples++;
	image->profile->stacks.entries[stack].recent = true;
	image->views[VIEW_HEAP].cost.time_samples++;
	pool_keep(&image->profile->pool);
}

void image_begin_release(struct image *image, uint64_t address)
{
	struct block block, earlier;

	if (!take_block(image, address, &block))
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

	if (image->blocks &&
	    (live_blocks_remove(image->blocks, address | PENDING | OVERTAKEN, &block) ||
	     live_blocks_remove(image->blocks, address | PENDING, &block)))
		count_if_temporary(image, &block, time);
}

void image_cancel_release(struct image *image, uint64_t address)
{
	struct block block;

	if (!image->blocks)
		return;
	vacancies_take(image->vacancies, address);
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
