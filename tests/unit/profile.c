/* Stacks, regions and snapshots, against plain models. */
#include "model.h"

#include "user/ingest/memory_plan.h"
#include "user/options/options.h"
#include "user/profile/account.h"

#define PAGES 400

static void allocate(struct image *image, uint64_t address, uint64_t size, uint64_t stack)
{
	allocate_at(image, address, size, stack, 0);
}

static struct snapshot *ranked(struct image *image)
{
	return ranked_at(image, SORT_LIVE, SECOND);
}

static void sweeps_keep_every_sum(void **state)
{
	int withdrawals = 0;
	struct image *image = new_image(512 * KIB, &withdrawals);
	const struct view *heap = &image->views[VIEW_HEAP];
	uint64_t random = 1, sizes[2000] = { 0 }, live = MIB;
	struct cost rows = { 0 };

	allocate(image, 1, MIB, UINT32_MAX);
	for (int step = 0; step < 30000; step++) {
		uint64_t slot = random_below(&random, ARRAY_SIZE(sizes));

		image_release(image, 16 + slot, 0);
		live -= sizes[slot];
		live += sizes[slot] = random_below(&random, 100);
		allocate(image, 16 + slot, sizes[slot], random_below(&random, 5000));
		assert_true(total_budget_load(&image->profile->total) <= 512 * KIB);
	}

	struct snapshot *snapshot = ranked(image);
	const struct view_snapshot *view = &snapshot->images->views[VIEW_HEAP];

	for (size_t i = 0; i < view->row_count; i++) {
		assert_true(view->rows[i].cost.live_bytes <= MIB); /* none has gone below zero */
		cost_add(&rows, &view->rows[i].cost);
	}
	assert_memory_equal(&rows, &heap->cost, sizeof(rows));
	assert_int_equal(rows.live_bytes, live);
	assert_int_equal(trace_first_frame(view->rows->trace), UINT32_MAX);
	assert_true(withdrawals && heap->losses.counts[LOSS_FOLDED] &&
		    heap->losses.counts[LOSS_EVICTED]);
	profile_destroy(image->profile);
	assert_int_equal(view->rows->trace->depth, 4); /* the snapshot's own */
	snapshot_release(snapshot);
}

static void a_stale_handle_gets_no_other_stacks_row(void **state)
{
	int withdrawals = 0;
	struct image *image = new_image(512 * KIB, &withdrawals);
	struct stacks *stacks = &image->profile->stacks;
	struct view *heap = &image->views[VIEW_HEAP];
	uint32_t index = stack_number(image, VIEW_HEAP, 0), handle = stacks_handle(stacks, index);

	assert_int_equal(stacks_resolve(stacks, heap, handle), index);
	for (uint64_t i = 1; i < 3000; i++)
		allocate(image, i, 1, i);
	assert_int_equal(stacks_resolve(stacks, heap, handle), heap->other);
	assert_int_equal(heap->losses.counts[LOSS_UNATTRIBUTED], 1);
	profile_destroy(image->profile);
}

static void what_was_thinned_stays_counted(void **state)
{
	struct image *image = new_image(512 * KIB, NULL);
	struct profile *profile = image->profile;
	uint64_t thinned = 0;

	for (int is_discarded = 0; is_discarded < 2; is_discarded++) {
		for (uint64_t address = 16; !image->blocks || !live_blocks_thinned(image->blocks);
		     address += 16)
			allocate(image, address, 1, 1);
		thinned += live_blocks_thinned(image->blocks);
		if (is_discarded)
			profile_discard_image(image);
		else
			image_restart_heap(image, 1);
		assert_int_equal(profile->losses.counts[LOSS_THINNED], thinned);
	}
	profile_destroy(profile);
}

static void an_address_may_be_reused_during_realloc(void **state)
{
	struct image *image = new_image(ROOMY, NULL);
	const struct view *heap = &image->views[VIEW_HEAP];

	allocate(image, 16, 100, 1);
	image_begin_release(image, 16);
	allocate(image, 16, 7, 2);
	image_begin_release(image, 16);
	image_finish_release(image, 16, 0);
	image_cancel_release(image, 16);
	assert_int_equal(heap->cost.live_bytes, 7);
	assert_int_equal(losses_accuracy(&heap->losses), ACCURACY_EXACT);
	allocate(image, 16, 9, 3); /* its release was never seen */
	assert_int_equal(heap->cost.live_bytes, 9);
	assert_int_equal(losses_accuracy(&heap->losses), ACCURACY_LOSSY);
	profile_destroy(image->profile);
}

static void a_block_outlives_a_realloc_that_never_finishes(void **state)
{
	struct image *image = new_image(ROOMY, NULL);
	const struct view *heap = &image->views[VIEW_HEAP];

	allocate(image, 16, 100, 1);
	image_begin_release(image, 16);
	assert_int_equal(heap->cost.live_bytes, 100);
	image_release(image, 16, 0);
	assert_int_equal(heap->cost.live_bytes, 0);
	profile_destroy(image->profile);
}

static struct new_region region_of(struct image *image, uint64_t page, uint64_t count,
				   uint64_t stack, uint64_t time)
{
	return (struct new_region){
		.start = page * PAGE_BYTES,
		.length = count * PAGE_BYTES,
		.time = time,
		.stack = stack_number(image, VIEW_PAGES, stack),
		.path = stack % 2 ? "/a/file" : NULL,
	};
}

static void assert_regions_match(struct image *image, const uint32_t *model)
{
	uint64_t pages = 0;

	for (uint64_t page = 0; page < PAGES; page++) {
		const struct range *range = ranges_find(&image->regions.ranges, page * PAGE_BYTES);

		assert_int_equal(range ? range->stack : 0, model[page]);
		pages += model[page] != 0;
	}
	assert_int_equal(image->views[VIEW_PAGES].cost.live_bytes, pages * PAGE_BYTES);
}

static void regions_split_overlay_and_move(void **state)
{
	struct image *image = new_image(ROOMY, NULL);
	uint32_t model[PAGES] = { 0 };
	uint64_t random = 1;

	for (uint64_t time = 1; time < 4000; time++) {
		uint64_t count = 1 + random_below(&random, 30), choice = random_below(&random, 3);
		uint64_t from = random_below(&random, PAGES - 30),
			 to = random_below(&random, PAGES - 30);
		struct new_region region =
			region_of(image, to, count, random_below(&random, 9), time);

		if (choice == 0)
			regions_map(&image->regions, &region);
		else if (choice == 1)
			regions_unmap(&image->regions, from * PAGE_BYTES, region.length, time);
		else
			regions_move(&image->regions, from * PAGE_BYTES, region.length, time,
				     &region);
		for (uint64_t i = 0; i < count && choice != 0; i++)
			model[from + i] = 0;
		for (uint64_t i = 0; i < count && choice != 1; i++)
			model[to + i] = region.stack;
		assert_regions_match(image, model);
	}

	uint64_t live = image->views[VIEW_PAGES].cost.live_bytes, in_parts = 0;

	profile_end_image(image, (struct ending){ END_EXIT, 0 }, SECOND);

	struct snapshot *snapshot = ranked(image);
	const struct view_snapshot *pages = &snapshot->images->views[VIEW_PAGES];

	for (size_t row = 0; row < pages->row_count; row++)
		for (size_t part = 0; part < pages->rows[row].part_count; part++)
			in_parts += pages->rows[row].parts[part].reserved_bytes;
	assert_int_equal(in_parts, live);
	snapshot_release(snapshot);
	profile_destroy(image->profile);
}

static void a_late_record_of_munmap_spares_the_next_mapping(void **state)
{
	struct image *image = new_image(ROOMY, NULL);
	struct new_region old = region_of(image, 0, 10, 1, 100),
			  new = region_of(image, 2, 3, 2, 300);

	regions_map(&image->regions, &old);
	regions_map(&image->regions, &new);
	regions_unmap(&image->regions, old.start, old.length, 200);
	assert_int_equal(image->views[VIEW_PAGES].cost.live_bytes, new.length);
	profile_destroy(image->profile);
}

static void regions_stay_in_budget(void **state)
{
	for (uint64_t stride = 1; stride <= 2; stride++) {
		struct image *image = new_image(512 * KIB, NULL);
		const struct view *pages = &image->views[VIEW_PAGES];

		for (uint64_t i = 0; i < 50000; i++) {
			struct new_region region =
				region_of(image, i * stride, 1, 2, i * MILLISECOND);

			regions_map(&image->regions, &region);
			assert_true(total_budget_load(&image->profile->total) <= 512 * KIB);
		}
		/* Neighbours are joined, and only the rest need thinning. */
		assert_int_equal(losses_accuracy(&pages->losses),
				 stride == 1 ? ACCURACY_EXACT : ACCURACY_SAMPLED);
		assert_in_range(pages->cost.live_bytes / PAGE_BYTES, 45000, 55000);
		profile_destroy(image->profile);
	}
}

static void every_plan_adds_up(void **state)
{
	for (uint64_t total = MIN_MEMORY; total < 64 * GIB; total += total / 7) {
		for (int modes = 1; modes < 8; modes++) {
			struct capture_options options = { .heap = modes & 1,
							   .pages = modes & 2,
							   .frame_pointers = modes & 4 };
			struct memory_plan plan = plan_memory(&options, total, 512);

			assert_true(map_sizes_bytes(&plan.maps) + plan.tables <= total - 2 * MIB);
			assert_true(plan.tables > total / 2 && plan.tables > 3 * plan.min_scratch);
			assert_true(plan.max_ended_images > 10);
		}
	}
}

static bool is_outdated(uint64_t seen, uint64_t since)
{
	const struct memory_size scanned = { .rss_bytes = seen, .anonymous_bytes = seen };
	const struct memory_size size = { .rss_bytes = seen + since,
					  .anonymous_bytes = seen + since };
	const struct residency scan = { .time = 1, .size = scanned, .heap = (int64_t)seen };

	return account_of_residency(&scan, &size, 2).is_outdated;
}

static void a_scan_is_outdated_only_by_growth_that_matters(void **state)
{
	assert_false(is_outdated(0, 100 * KIB));
	assert_true(is_outdated(0, MIB));
	assert_false(is_outdated(100 * MIB, 10 * MIB));
	assert_true(is_outdated(100 * MIB, 20 * MIB));
}

RUN_TESTS(TEST(a_scan_is_outdated_only_by_growth_that_matters), TEST(sweeps_keep_every_sum),
	  TEST(a_stale_handle_gets_no_other_stacks_row), TEST(what_was_thinned_stays_counted),
	  TEST(an_address_may_be_reused_during_realloc),
	  TEST(a_block_outlives_a_realloc_that_never_finishes),
	  TEST(regions_split_overlay_and_move),
	  TEST(a_late_record_of_munmap_spares_the_next_mapping), TEST(regions_stay_in_budget),
	  TEST(every_plan_adds_up))
