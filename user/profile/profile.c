#include "user/profile/profile.h"

#include "user/profile/eviction.h"

#include <signal.h>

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
		.sees_every_block = !profile->options.filtered,
	};
	timeline_init(&image->timeline, time);
	image->profile = profile;
	image->block_budget = budget_in(&profile->total);
	for (enum view_kind view = 0; view < VIEW_COUNT; view++)
		stacks_open_view(&profile->stacks, &image->views[view]);
	regions_init(&image->regions, &profile->stacks, &image->views[VIEW_PAGES],
		     random_next(&profile->options.seed));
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

struct point image_point(const struct image *image)
{
	struct point point = {
		.older_bytes = image->regions.older_bytes,
		.rss_bytes = image->facts.rss_bytes,
		.private_bytes = private_bytes(&image->facts),
		.older_releases = image->older_releases,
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
		total_budget_enforce(&image->profile->total);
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
	/* Blocks can be listed after the end until the living need the room. */
	if (!profile->options.list_blocks)
		image_freeze_heap(image, time);
	regions_condense(&image->regions);
	if (++profile->ended_count > profile->options.max_ended_images)
		drop_smallest_ended(profile, image);
}
