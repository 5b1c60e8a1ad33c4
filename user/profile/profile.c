#include "user/profile/profile.h"

#include "user/base/clock.h"

#include <math.h>
#include <signal.h>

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
	profile->block_budget.is_shared = profile->region_budget.is_shared = options->is_shared;
	stacks_init(&profile->stacks, options->stack_bytes,
		    (struct stack_hooks){ profile, withdraw_handles, retarget });
	return profile;
}

static void drop_blocks(struct image *image)
{
	live_blocks_destroy(image->blocks);
	budget_free(&image->profile->block_budget, image->vacancies, sizeof(*image->vacancies));
	image->blocks = NULL;
	image->vacancies = NULL;
}

static void destroy_image(struct image *image)
{
	drop_blocks(image);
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
		.sees_every_block = !profile->options.filtered,
	};
	timeline_init(&image->timeline, time);
	image->profile = profile;
	for (enum view_kind view = 0; view < VIEW_COUNT; view++)
		stacks_open_view(&profile->stacks, &image->views[view]);
	regions_init(&image->regions, &profile->region_budget, &profile->stacks,
		     &image->views[VIEW_PAGES], random_next(&profile->options.seed));
	image->next = profile->images;
	profile->images = image;
	return image;
}

bool ending_is_violent(struct ending ending)
{
	static const int crashes[] = { SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE, SIGSYS, SIGTRAP };

	for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
		if (ending.reason == END_SIGNAL && ending.code == crashes[i])
			return true;
	return ending.reason == END_OOM;
}

/* A violent end counts above any size, and the heap above the pages: every process maps megabytes
 * of libraries. */
static bool is_no_larger(const struct image *left, const struct image *right)
{
	int order = COMPARE(ending_is_violent(left->facts.ending),
			    ending_is_violent(right->facts.ending));

	for (enum view_kind view = 0; view < VIEW_COUNT; view++)
		order = order
				?: COMPARE(left->views[view].cost.peak_bytes,
					   right->views[view].cost.peak_bytes);
	return order <= 0;
}

void profile_discard_image(struct image *image)
{
	struct profile *profile = image->profile;
	struct image **link = &profile->images;

	while (*link != image)
		link = &(*link)->next;
	*link = image->next;
	profile->ended_count -= image->facts.ended != 0;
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
}

void profile_forget(struct profile *profile, uint64_t time)
{
	for (struct image *image = profile->images, *next; image; image = next) {
		next = image->next;
		if (image->facts.ended && image->facts.ended < time)
			profile_discard_image(image);
	}
}

struct point image_point(const struct image *image)
{
	struct point point = {
		.older_bytes = image->regions.older_bytes,
		.rss_bytes = image->facts.rss_bytes,
		.vacancies = image->vacancies
				     ? image->vacancies->count
				     : image->timeline.points[image->timeline.count - 1].vacancies,
	};

	for (enum view_kind view = 0; view < VIEW_COUNT; view++) {
		point.live_bytes[view] = image->views[view].cost.live_bytes;
		point.high_bytes[view] = MAX(image->views[view].high_bytes, point.live_bytes[view]);
	}
	return point;
}

void image_add_points(struct image *image, uint64_t time)
{
	struct timeline *timeline = &image->timeline;

	if (!image->next_point)
		timeline->points[0] = image_point(image);
	while ((image->next_point = timeline_time(timeline, timeline->count)) <= time) {
		struct point point = image_point(image);
		bool doubled = timeline_add(timeline, &point);

		for (enum view_kind view = 0; view < VIEW_COUNT; view++) {
			stacks_record(&image->profile->stacks, &image->views[view], timeline,
				      doubled);
			image->views[view].high_bytes = 0;
		}
	}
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

	if (!block_is_younger(block, profile->options.min_age, discount->time))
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
	image->views[VIEW_HEAP].losses.counts[LOSS_THINNED] = live_blocks_thinned(image->blocks);
	drop_blocks(image);
}

void image_restart_heap(struct image *image, uint64_t time)
{
	struct profile *profile = image->profile;
	struct image_facts *facts = &image->facts;

	drop_blocks(image);
	losses_add(&profile->losses, &image->views[VIEW_HEAP].losses);
	stacks_close_view(&profile->stacks, &image->views[VIEW_HEAP]);
	stacks_open_view(&profile->stacks, &image->views[VIEW_HEAP]);
	facts->traced_from[VIEW_HEAP] = facts->probes_off = facts->untraced = 0;
	facts->units = facts->time_samples = 0;
	facts->allocators[0] = '\0';
	facts->from_start = false;
	facts->sees_every_block = !profile->options.filtered;
	timeline_init(&image->timeline, time);
	image->next_point = 0;
	stacks_forget_histories(&profile->stacks, &image->views[VIEW_PAGES]);
	stacks_record(&profile->stacks, &image->views[VIEW_PAGES], &image->timeline, false);
}

void profile_end_image(struct image *image, struct ending ending, uint64_t time)
{
	struct profile *profile = image->profile;

	image_advance(image, time);
	image->facts.ending = ending;
	image->facts.ended = time;
	/* Blocks can be listed after the end only while that takes little from the living. */
	if (!profile->options.list_blocks ||
	    profile->block_budget.used > profile->block_budget.limit / 8)
		image_freeze_heap(image, time);
	regions_condense(&image->regions);
	if (++profile->ended_count > profile->options.max_ended_images)
		drop_smallest_ended(profile, image);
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
		&profile->block_budget, random_next(&profile->options.seed), observe_block, image);
	image->vacancies = budget_overdraw(&profile->block_budget, sizeof(*image->vacancies));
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
				 .born = allocation->time / MILLISECOND,
				 .is_heir = image->vacancies->count &&
					    vacancies_take(image->vacancies, allocation->address),
			 });
	view_note_rise(&image->views[VIEW_HEAP], allocation->time);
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

	if (block_is_younger(block, TEMPORARY_LIFE + MILLISECOND, time)) {
		stack->cost.temporary_count += block->weight;
		stack->view->cost.temporary_count += block->weight;
	}
}

void image_release(struct image *image, uint64_t address, uint64_t time)
{
	struct block block;

	if (take_block(image, address, &block))
		count_if_temporary(image, &block, time);
}

void image_spend_time(struct image *image, uint32_t stack)
{
	image->profile->stacks.entries[stack].cost.time_samples++;
	image->profile->stacks.entries[stack].recent = true;
	image->views[VIEW_HEAP].cost.time_samples++;
}

void image_begin_release(struct image *image, uint32_t thread, uint64_t address)
{
	struct block block;

	if (take_block(image, address, &block)) {
		block.address = PENDING | thread;
		add_block(image, block);
	}
}

void image_finish_release(struct image *image, uint32_t thread, uint64_t time)
{
	struct block block;

	if (image->blocks && live_blocks_remove(image->blocks, PENDING | thread, &block))
		count_if_temporary(image, &block, time);
}

void image_cancel_release(struct image *image, uint32_t thread, uint64_t address)
{
	struct block block;

	if (!image->blocks)
		return;
	vacancies_take(image->vacancies, address);
	if (live_blocks_remove(image->blocks, PENDING | thread, &block)) {
		block.address = address;
		add_block(image, block);
	}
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
