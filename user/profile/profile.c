#include "user/profile/profile.h"

#include "user/profile/eviction.h"
#include "user/profile/region_copies.h"

void profile_review_budget(struct profile *profile)
{
	struct total_budget *total = &profile->total;
	const bool has_freed = evict_to_fit(&profile->stacks, profile->images);
	const bool is_tight = total_budget_is_tight(total);

	/* BPF must forget the stacks that went. It also forgets them when the budget gets tight:
	 * until the first eviction, the events that still carry a handle then have time to arrive,
	 * and the stacks that are in use show themselves by being sent again. */
	if (has_freed || (is_tight && !total->was_tight)) {
		profile->options.withdraw_handles(profile->options.context);
		stacks_clear_recent(&profile->stacks);
	}
	total->was_tight = is_tight;
	if (!is_tight)
		total->fair_share = SIZE_MAX;
	total_budget_schedule_review(total);
}

static void review_budget(void *profile)
{
	profile_review_budget(profile);
}

struct profile *profile_create(const struct profile_options *options)
{
	struct profile *profile = NEW(struct profile);

	profile->options = *options;
	profile->total = (struct total_budget){
		.limit = options->budget_bytes,
		.min_scratch = options->min_scratch,
		.measure = options->measure,
		.review = review_budget,
		.context = profile,
	};
	profile->image_budget = budget_in(&profile->total);
	stacks_init(&profile->stacks, &profile->total);
	profile_review_budget(profile);
	return profile;
}

void profile_empty(struct profile *profile)
{
	while (profile && profile->images)
		profile_discard_image(profile->images);
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	profile_empty(profile);
	stacks_deinit(&profile->stacks);
	free(profile);
}

struct image *profile_begin_image(struct profile *profile, int pid, unsigned number, uint64_t time)
{
	struct image *image = budget_overdraw(&profile->image_budget, sizeof(*image));

	image->facts = (struct image_facts){
		.serial = profile->next_serial++,
		.pid = pid,
		.number = number,
		.began = time,
		.page_size = profile->options.page_size,
		.sees_every_block = !profile->options.filtered,
	};
	timeline_init(&image->timeline, time);
	image->profile = profile;
	image->options = &profile->options;
	image->stacks = &profile->stacks;
	image->block_budget = budget_in(&profile->total);
	for (enum view_kind view = 0; view < VIEW_COUNT; view++)
		stacks_open_view(&profile->stacks, &image->views[view]);
	regions_init(&image->regions, &profile->stacks, &image->views[VIEW_PAGES],
		     random_next(&profile->options.seed), profile->options.page_size);
	image->next = profile->images;
	profile->images = image;
	return image;
}

/* A violent end counts above any size, and the heap above the pages: every process maps megabytes
 * of libraries. */
static bool is_no_larger(const struct image *left, const struct image *right)
{
	int order = COMPARE(ending_is_violent(left->facts.ending),
			    ending_is_violent(right->facts.ending));

	for (enum view_kind view = 0; !order && view < VIEW_COUNT; view++)
		order = COMPARE(left->views[view].cost.peak_bytes,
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
	image_drop_blocks(image);
	for (enum view_kind view = 0; view < VIEW_COUNT; view++) {
		losses_add(&profile->losses, &image->views[view].losses);
		stacks_close_view(&profile->stacks, &image->views[view]);
	}
	regions_deinit(&image->regions);
	budget_free(&profile->image_budget, image, sizeof(*image));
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

void image_restart_heap(struct image *image, uint64_t time)
{
	struct profile *profile = image->profile;
	struct image_facts *facts = &image->facts;

	image_drop_blocks(image);
	losses_add(&profile->losses, &image->views[VIEW_HEAP].losses);
	stacks_close_view(&profile->stacks, &image->views[VIEW_HEAP]);
	stacks_open_view(&profile->stacks, &image->views[VIEW_HEAP]);
	if (facts->traced_from[VIEW_HEAP])
		facts->probed_earlier +=
			(facts->probes_off ?: time) - facts->traced_from[VIEW_HEAP];
	facts->traced_from[VIEW_HEAP] = facts->probes_off = facts->untraced = 0;
	facts->units = facts->time_samples = facts->reallocated_bytes = 0;
	facts->allocators[0] = '\0';
	facts->from_start = false;
	facts->sees_every_block = !profile->options.filtered;
	timeline_init(&image->timeline, time);
	image->next_point = image->older_releases = 0;
	stacks_forget_histories(&profile->stacks, &image->views[VIEW_PAGES]);
	stacks_record(&profile->stacks, &image->views[VIEW_PAGES], &image->timeline, false);
}

void profile_end_image(struct image *image, struct ending ending, uint64_t time)
{
	struct profile *profile = image->profile;

	image_advance(image, time);
	image->facts.ending = ending;
	image->facts.ended = time;
	/* Blocks can be listed after the end until running processes need the memory. */
	if (!profile->options.list_blocks)
		image_freeze_heap(image, time);
	regions_condense(&image->regions);
	if (++profile->ended_count > profile->options.max_ended_images)
		drop_smallest_ended(profile, image);
}

size_t profile_lend(struct profile *profile, size_t wanted)
{
	struct total_budget *total = &profile->total;

	total->lent = 0;
	total_budget_measure(total);
	total->lent = MIN(wanted - MIN(wanted, total->scratch), total_budget_left(total) / 2);
	total_budget_schedule_review(total);
	return total->scratch + total->lent;
}

size_t profile_lend_all(struct profile *profile, size_t wanted)
{
	struct total_budget *total = &profile->total;

	total->lent = 0;
	total_budget_measure(total);
	if (total->scratch + total_budget_left(total) < wanted) {
		for (struct image *image = profile->images; image; image = image->next)
			image_drop_blocks(image);
		total_budget_trim(total);
	}
	return total->scratch + total_budget_left(total);
}
