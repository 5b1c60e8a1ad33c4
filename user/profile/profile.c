#include "user/profile/profile.h"

#include "user/base/clock.h"

/* With a thread's id, an address that no block has. */
#define PENDING ((uint64_t)1 << 63)
#define BIRTH_MASK (((uint64_t)1 << BIRTH_BITS) - 1)

static void retarget_block(void *context, struct block *block)
{
	struct image *image = context;

	block->stack =
		stacks_survivor(&image->profile->stacks, &image->views[VIEW_HEAP], block->stack);
}

static void retarget(void *context)
{
	struct profile *profile = context;

	for (struct image *image = profile->images; image; image = image->next) {
		if (image->blocks)
			live_blocks_visit(image->blocks, retarget_block, image);
		regions_retarget(&image->regions);
	}
}

static void withdraw_handles(void *context)
{
	const struct profile *profile = context;

	profile->options.withdraw_handles(profile->options.context);
}

struct profile *profile_create(const struct profile_options *options)
{
	struct profile *profile = NEW(struct profile);

	profile->options = *options;
	profile->block_budget.limit = options->block_bytes;
	profile->region_budget.limit = options->region_bytes;
	stacks_init(&profile->stacks, options->stack_bytes,
		    (struct stack_hooks){ profile, withdraw_handles, retarget });
	return profile;
}

static void destroy_image(struct image *image)
{
	live_blocks_destroy(image->blocks);
	regions_deinit(&image->regions);
	free(image);
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	while (profile->images) {
		struct image *image = profile->images;

		profile->images = image->next;
		destroy_image(image);
	}
	stacks_deinit(&profile->stacks);
	free(profile);
}

struct image *profile_begin_image(struct profile *profile, int pid, unsigned number, uint64_t time)
{
	struct image *image = NEW(struct image);

	image->facts = (struct image_facts){
		.serial = profile->next_serial++,
		.pid = pid,
		.number = number,
		.began = time,
	};
	image->profile = profile;
	for (enum view_kind view = 0; view < VIEW_COUNT; view++)
		stacks_open_view(&profile->stacks, &image->views[view]);
	regions_init(&image->regions, &profile->region_budget, &profile->stacks,
		     &image->views[VIEW_PAGES], random_next(&profile->options.seed));
	image->next = profile->images;
	profile->images = image;
	return image;
}

/* The heap first: every process maps megabytes of libraries. */
static bool is_no_larger(const struct image *left, const struct image *right)
{
	int order = 0;

	for (enum view_kind view = 0; view < VIEW_COUNT; view++)
		order = order
				?: COMPARE(left->views[view].peak_bytes,
					   right->views[view].peak_bytes);
	return order <= 0;
}

void profile_discard_image(struct image *image)
{
	struct profile *profile = image->profile;
	struct image **link = &profile->images;

	while (*link != image)
		link = &(*link)->next;
	*link = image->next;
	for (enum view_kind view = 0; view < VIEW_COUNT; view++) {
		losses_add(&profile->losses, &image->views[view].losses);
		stacks_close_view(&profile->stacks, &image->views[view]);
	}
	destroy_image(image);
}

static void drop_smallest_ended(struct profile *profile, struct image *smallest)
{
	for (struct image *image = profile->images; image; image = image->next)
		if (image->facts.ended && is_no_larger(image, smallest))
			smallest = image;
	profile_discard_image(smallest);
	profile->losses.counts[LOSS_PROCESSES]++;
	profile->ended_count--;
}

static void observe_block(void *context, const struct block *block, int64_t weight_change)
{
	struct image *image = context;

	stacks_hold(&image->profile->stacks, block->stack, block->size, weight_change);
}

static void discount_if_young(void *context, struct block *block)
{
	struct image *image = context;

	if (block_is_younger(block, image->profile->options.min_age, image->facts.ended))
		observe_block(image, block, -(int64_t)block->weight);
}

void profile_end_image(struct image *image, struct ending ending, uint64_t time)
{
	struct profile *profile = image->profile;

	image->facts.ending = ending;
	image->facts.ended = time;
	/* Blocks can be listed after the end only while that takes little from the living. */
	if (image->blocks && (!profile->options.list_blocks ||
			      profile->block_budget.used > profile->block_budget.limit / 8)) {
		if (profile->options.min_age)
			live_blocks_visit(image->blocks, discount_if_young, image);
		image->views[VIEW_HEAP].losses.counts[LOSS_THINNED] =
			live_blocks_thinned(image->blocks);
		live_blocks_destroy(image->blocks);
		image->blocks = NULL;
	}
	regions_condense(&image->regions);
	if (++profile->ended_count > profile->options.max_ended_images)
		drop_smallest_ended(profile, image);
}

static void add_block(struct image *image, struct block block)
{
	struct view *heap = &image->views[VIEW_HEAP];

	if (!live_blocks_add(image->blocks, block) && block_is_in_place(&block))
		heap->losses.counts[LOSS_RELEASES]++;
	heap->peak_bytes = MAX(heap->peak_bytes, heap->cost.live_bytes);
}

void image_allocate(struct image *image, const struct allocation *allocation)
{
	struct profile *profile = image->profile;

	if (!image->blocks)
		image->blocks = live_blocks_create(&profile->block_budget,
						   random_next(&profile->options.seed),
						   observe_block, image);
	stacks_request(&profile->stacks, allocation->stack, allocation->size * allocation->weight,
		       allocation->weight);
	add_block(image, (struct block){
				 .address = allocation->address,
				 .size = allocation->size,
				 .stack = allocation->stack,
				 .weight = allocation->weight,
				 .born = allocation->time / MILLISECOND,
			 });
}

void image_release(struct image *image, uint64_t address)
{
	if (image->blocks)
		live_blocks_remove(image->blocks, address, NULL);
}

static void move_block(struct image *image, uint64_t from, uint64_t to)
{
	struct block block;

	if (image->blocks && live_blocks_remove(image->blocks, from, &block)) {
		block.address = to;
		add_block(image, block);
	}
}

void image_begin_release(struct image *image, uint32_t thread, uint64_t address)
{
	move_block(image, address, PENDING | thread);
}

void image_finish_release(struct image *image, uint32_t thread)
{
	image_release(image, PENDING | thread);
}

void image_cancel_release(struct image *image, uint32_t thread, uint64_t address)
{
	move_block(image, PENDING | thread, address);
}

bool block_is_in_place(const struct block *block)
{
	return !(block->address & PENDING);
}

bool block_is_younger(const struct block *block, uint64_t age, uint64_t time)
{
	uint64_t lived = (time / MILLISECOND - block->born) & BIRTH_MASK;

	/* A block born just after TIME wraps round to a great age. */
	return lived < age / MILLISECOND || lived > BIRTH_MASK / 2;
}
