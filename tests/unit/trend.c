/* Peaks, timelines and verdicts, on made-up histories whose answers are known. */
#include "model.h"

#include <math.h>

#define TICK (10 * MILLISECOND)

static void release_at(struct image *image, uint64_t address, uint64_t time)
{
	image_advance(image, time);
	image_release(image, address, time);
}

static const struct row *row_of(const struct snapshot *snapshot, uint64_t stack)
{
	for_each_row(row, &snapshot->images->views[VIEW_HEAP])
		if (row->trace && trace_first_frame(row->trace) == stack)
			return row;
	fail();
	abort();
}

static struct trend trend_at(struct image *image, uint64_t stack, uint64_t time)
{
	struct snapshot *snapshot = ranked_at(image, SORT_GROWTH, time);
	struct trend trend = row_of(snapshot, stack)->trend;

	snapshot_release(snapshot);
	return trend;
}

static void each_stack_has_its_share_of_the_peak(void **state)
{
	enum { STACKS = 20, BLOCKS = 300 };

	for (uint64_t seed = 1; seed <= 20; seed++) {
		struct image *image = new_image(ROOMY, NULL);
		uint64_t sizes[BLOCKS] = { 0 }, held[STACKS] = { 0 }, at_peak[STACKS] = { 0 };
		uint64_t random = seed, live = 0, peak = 0;

		for (uint64_t step = 1; step < 3000; step++) {
			uint64_t block = random_below(&random, BLOCKS), size = sizes[block];

			sizes[block] = size ? 0 : 1 + random_below(&random, 1000);
			if (size)
				release_at(image, block + 1, step * TICK);
			else
				allocate_at(image, block + 1, sizes[block], block % STACKS,
					    step * TICK);
			held[block % STACKS] += sizes[block] - size;
			live += sizes[block] - size;
			if (live > peak)
				memcpy(at_peak, held, sizeof(held));
			peak = MAX(peak, live);
		}

		struct snapshot *snapshot = ranked_at(image, SORT_PEAK, 3000 * TICK);

		assert_int_equal(snapshot->images->views[VIEW_HEAP].cost.peak_bytes, peak);
		for (uint64_t stack = 0; stack < STACKS; stack++)
			assert_int_equal(row_of(snapshot, stack)->cost.peak_bytes, at_peak[stack]);
		snapshot_release(snapshot);
		profile_destroy(image->profile);
	}
}

static void a_spike_outlasts_a_full_table(void **state)
{
	struct image *image = new_image(256 * KIB, NULL);

	allocate_at(image, 1, MIB, UINT32_MAX, TICK);
	release_at(image, 1, 6 * TICK);
	for (uint64_t i = 0; i < 20000; i++) {
		allocate_at(image, 1, 2 * KIB, i % 2000, SECOND + i * TICK);
		release_at(image, 1, SECOND + i * TICK);
	}

	struct snapshot *snapshot = ranked_at(image, SORT_PEAK, 300 * SECOND);
	const struct view_snapshot *heap = &snapshot->images->views[VIEW_HEAP];

	assert_true(heap->losses.counts[LOSS_EVICTED]);
	assert_int_equal(trace_first_frame(heap->rows->trace), UINT32_MAX);
	assert_int_equal(heap->cost.temporary_count, 20000);
	assert_int_equal(snapshot->images->timeline.points[1].high_bytes[VIEW_HEAP], MIB);
	snapshot_release(snapshot);
	profile_destroy(image->profile);
}

static void the_points_are_true_however_long_the_run(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	for (uint64_t second = 1; second < 20000; second++) {
		allocate_at(image, second, 1, 1, second * SECOND);
		if (second % 997)
			continue;

		struct snapshot *snapshot = ranked_at(image, SORT_LIVE, second * SECOND);
		const struct timeline *timeline = &snapshot->images->timeline;

		assert_in_range(timeline->count, TIMELINE_POINTS / 2, TIMELINE_POINTS);
		for (uint32_t i = 0; i < timeline->count; i++) {
			uint64_t bytes = timeline_time(timeline, i) / SECOND;

			assert_int_equal(timeline->points[i].live_bytes[VIEW_HEAP], bytes);
			assert_int_equal(row_of(snapshot, 1)->history->live_bytes[i], bytes);
		}
		snapshot_release(snapshot);
	}
	profile_destroy(image->profile);
}

enum { LEAK = 1, CACHE, NOISE, STEP, LATE, TEMPORARY, SPIKE, SAWTOOTH };

/* The cache has 1,500 blocks, and gets the address that it frees if it REUSES. */
static void play_tick(struct image *image, uint64_t tick, uint64_t cache_size, bool reuses,
		      uint64_t *random)
{
	const uint64_t time = tick * TICK, entry = (CACHE << 24) + tick % 1500;
	const uint64_t moved = reuses ? 0 : 1 << 20;

	release_at(image, entry + (tick > 1500 ? moved : 0), time);
	allocate_at(image, entry + moved, cache_size, CACHE, time);
	allocate_at(image, (LEAK << 24) + tick, 100, LEAK, time);
	if (tick > 1)
		release_at(image, NOISE, time);
	allocate_at(image, NOISE, 1000 + random_below(random, 1000), NOISE, time);
	allocate_at(image, TEMPORARY, 50, TEMPORARY, time);
	release_at(image, TEMPORARY, time);
	if (tick == 600)
		allocate_at(image, STEP, MIB, STEP, time);
	if (tick > 600 && !(tick & (tick - 1)))
		allocate_at(image, (STEP << 24) + tick, 1, STEP, time); /* it all but levels off */
	allocate_at(image, (SAWTOOTH << 24) + tick % 300, 100, SAWTOOTH, time);
	for (uint64_t i = 0; tick % 300 == 299 && i < 300; i++)
		release_at(image, (SAWTOOTH << 24) + i, time);
	if (tick == 3200)
		allocate_at(image, SPIKE, 100 * MIB, SPIKE, time);
	if (tick == 3500)
		release_at(image, SPIKE, time);
	if (tick > 4000)
		allocate_at(image, (LATE << 24) + tick, 10, LATE, time);
	image->facts.size.rss_bytes = image->facts.size.anonymous_bytes += 100;
}

static void a_leak_grows_and_a_full_cache_does_not(void **state)
{
	struct image *image = new_image(ROOMY, NULL);
	uint64_t random = 1;

	for (uint64_t tick = 1; tick <= 6000; tick++) {
		uint64_t time = tick * TICK;

		play_tick(image, tick, 4000, true, &random);
		if (tick % 50)
			continue;
		assert_int_equal(trend_at(image, LEAK, time).verdict,
				 tick <= 200 ? VERDICT_TOO_EARLY : VERDICT_GROWING);
		assert_int_not_equal(trend_at(image, CACHE, time).verdict, VERDICT_GROWING);
		assert_true(trend_at(image, CACHE, time).rate < 1);
		assert_int_not_equal(trend_at(image, NOISE, time).verdict, VERDICT_GROWING);
		assert_true(tick <= 200 ||
			    trend_at(image, TEMPORARY, time).verdict == VERDICT_FLAT);
		assert_true(tick < 700 ||
			    trend_at(image, SAWTOOTH, time).verdict != VERDICT_GROWING);
		assert_true(tick < 600 || trend_at(image, STEP, time).verdict != VERDICT_GROWING);
	}
	assert_true(fabs(trend_at(image, LEAK, 6000 * TICK).rate - 10000) < 10);
	assert_true(fabs(trend_at(image, SPIKE, 6000 * TICK).rate) < 1);
	assert_int_equal(trend_at(image, CACHE, 6000 * TICK).verdict, VERDICT_FLAT);
	assert_int_equal(trend_at(image, STEP, 6000 * TICK).verdict, VERDICT_FLAT);
	assert_int_equal(trend_at(image, LATE, 6000 * TICK).verdict, VERDICT_GROWING);
	profile_destroy(image->profile);
}

static void a_burst_of_older_releases_hides_no_leak(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	for (uint64_t tick = 1; tick <= 1000; tick++) {
		allocate_at(image, tick, 30000, LEAK, tick * TICK);
		for (uint64_t i = 0; tick == 500 && i < 5000; i++)
			release_at(image, (CACHE << 24) + i, tick * TICK);
	}
	assert_int_equal(trend_at(image, LEAK, 1000 * TICK).verdict, VERDICT_GROWING);
	profile_destroy(image->profile);
}

static void a_cache_is_no_leak_whatever_hides_it(void **state)
{
	for (int way = 0; way < 3; way++) {
		struct image *image = new_image(ROOMY, NULL);
		uint64_t random = 1;

		image->facts.sees_every_block = way != 2;
		for (uint64_t tick = 1; tick <= 3000; tick++) {
			play_tick(image, tick, way == 1 ? 100 : 4000, way != 0, &random);
			assert_true(tick % 50 ||
				    trend_at(image, CACHE, tick * TICK).verdict != VERDICT_GROWING);
		}
		profile_destroy(image->profile);
	}
}

/* As BPF and the gate draw. */
static bool is_drawn(uint64_t size, uint64_t mean, uint64_t *random)
{
	return (double)random_next(random) * 0x1p-64 <
	       -expm1(-(double)(size + SAMPLE_PADDING) / (double)mean);
}

static void a_rough_estimate_gets_no_wrong_verdict(void **state)
{
	enum { RUNS = 200, ENTRIES = 200, SIZE = 40000, MEAN = 512 * 1024 };
	uint64_t random = 1;
	int growing_caches = 0, flat_leaks = 0;

	for (int run = 0; run < RUNS; run++) {
		struct image *image = new_image(ROOMY, NULL);

		image->facts.sample_bytes = MEAN;
		image->facts.from_start = true;
		image->profile->options.seed = run;
		allocate_at(image, LEAK, 1400, LEAK, TICK);
		for (uint64_t tick = 1; tick <= 1000; tick++) {
			release_at(image, (CACHE << 24) + tick % ENTRIES, tick * TICK);
			if (is_drawn(SIZE, MEAN, &random))
				allocate_at(image, (CACHE << 24) + tick % ENTRIES, SIZE, CACHE,
					    tick * TICK);
			if (is_drawn(1400, MEAN, &random))
				allocate_at(image, (LEAK << 24) + tick, 1400, LEAK, tick * TICK);
		}
		growing_caches += trend_at(image, CACHE, 1000 * TICK).verdict == VERDICT_GROWING;
		flat_leaks += trend_at(image, LEAK, 1000 * TICK).verdict == VERDICT_FLAT;
		profile_destroy(image->profile);
	}
	assert_in_range(growing_caches, 0, RUNS / 40);
	assert_int_equal(flat_leaks, 0);
}

static void frozen_figures_do_not_make_a_leak_flat(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	image->profile->options.min_age = 4 * SECOND;
	for (uint64_t tick = 1; tick <= 1000; tick++)
		allocate_at(image, tick, 100, LEAK, tick * TICK);
	image->facts.probes_off = 10 * SECOND;
	image_freeze_heap(image, 10 * SECOND);
	assert_int_equal(trend_at(image, LEAK, 11 * SECOND).verdict, VERDICT_GROWING);
	assert_int_equal(trend_at(image, LEAK, 100 * SECOND).verdict, VERDICT_TOO_EARLY);
	profile_destroy(image->profile);
}

/* The buffer has 200 MiB when tracing begins, and gains 1,000 bytes a tick. */
static void a_realloc_of_an_older_block_grows_by_the_difference(void **state)
{
	enum way { IN_PLACE, REMAPPED, SAMPLED, WAY_COUNT };
	const uint64_t start = 1 << 30, old_size = 200 * MIB;

	for (enum way way = 0; way < WAY_COUNT; way++) {
		struct image *image = new_image(ROOMY, NULL);
		uint64_t address = start + 16;

		image->facts.sample_bytes = way == SAMPLED ? 512 * KIB : 0;
		regions_adopt(&image->regions,
			      &(struct new_region){ start, .length = 3 * old_size });
		for (uint64_t tick = 1; tick <= 500; tick++) {
			image_advance(image, tick * TICK);
			image_begin_release(image, address);
			if (way == REMAPPED && tick == 1)
				regions_unmap(&image->regions, start, old_size, TICK);
			image_finish_release(image, address, tick * TICK);
			address += way == REMAPPED ? 4 * old_size : 0;
			allocate_at(image, address, old_size + 1000 * tick, LEAK, tick * TICK);
		}

		struct trend trend = trend_at(image, LEAK, 500 * TICK);

		assert_in_range(image->facts.reallocated_bytes, old_size, old_size + 1000);
		assert_int_equal(trend.verdict, VERDICT_GROWING);
		assert_in_range(trend.rate, 99000, 101000);
		profile_destroy(image->profile);
	}
}

static void a_buffer_that_doubles_grows(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	for (uint64_t ticks = 1; ticks <= 4096; ticks *= 2) {
		allocate_at(image, ticks, 1000 * ticks, LEAK, ticks * TICK);
		if (ticks > 1)
			release_at(image, ticks / 2, ticks * TICK);
	}
	assert_int_equal(trend_at(image, LEAK, 6000 * TICK).verdict, VERDICT_GROWING);
	assert_int_equal(trend_at(image, LEAK, 30000 * TICK).verdict, VERDICT_FLAT);
	profile_destroy(image->profile);
}

/* Its blocks all go in the end, but it takes in a tenth more than it gives out. */
static void a_queue_that_falls_behind_grows(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	for (uint64_t i = 1; i <= 30000; i++) {
		allocate_at(image, i, 100, LEAK, i * MILLISECOND);
		if (i % 11)
			release_at(image, i - i / 11, i * MILLISECOND);
	}
	assert_int_equal(trend_at(image, LEAK, 30 * SECOND).verdict, VERDICT_GROWING);
	profile_destroy(image->profile);
}

/* Its consumer takes every second block. Those that it takes are half as old as the run, or they
 * are older than the trace. */
static void a_backlog_grows_by_what_is_not_consumed(void **state)
{
	for (uint64_t older = 0; older <= 100000; older += 100000) {
		struct image *image = new_image(ROOMY, NULL);

		image->facts.from_start = !older;
		for (uint64_t tick = 1; tick <= 3000; tick++) {
			allocate_at(image, older + tick, 1000, LEAK, tick * TICK);
			if (tick % 2 == 0)
				release_at(image, tick / 2, tick * TICK);
			if (tick % 500)
				continue;
			assert_int_equal(trend_at(image, LEAK, tick * TICK).verdict,
					 VERDICT_GROWING);
			assert_in_range(trend_at(image, LEAK, tick * TICK).rate, 48000, 52000);
		}
		profile_destroy(image->profile);
	}
}

static void a_leak_that_frees_an_old_block_now_and_then_grows(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	image->facts.from_start = true;
	for (uint64_t tick = 1; tick <= 3000; tick++) {
		allocate_at(image, tick, 1000, LEAK, tick * TICK);
		if (tick % 50 == 0)
			release_at(image, tick / 50, tick * TICK);
		if (tick % 250 == 0)
			assert_int_equal(trend_at(image, LEAK, tick * TICK).verdict,
					 VERDICT_GROWING);
	}
	profile_destroy(image->profile);
}

/* A tick resizes one of 2,000 older buffers. It gains 500 bytes, or gets a size at random. */
static void many_older_buffers_grow_by_their_differences(void **state)
{
	enum { BUFFERS = 2000 };

	for (int grows = 0; grows < 2; grows++) {
		struct image *image = new_image(ROOMY, NULL);
		uint64_t gains[BUFFERS] = { 0 }, random = 1;

		for (uint64_t tick = 1; tick <= 2000; tick++) {
			uint64_t at = random_below(&random, BUFFERS);

			gains[at] = grows ? gains[at] + 500 : random_below(&random, 4000);
			image_advance(image, tick * TICK);
			image_begin_release(image, at + 1);
			image_finish_release(image, at + 1, tick * TICK);
			allocate_at(image, at + 1, 4000 + gains[at], LEAK, tick * TICK);
		}

		struct trend trend = trend_at(image, LEAK, 2000 * TICK);

		assert_int_equal(trend.verdict, grows ? VERDICT_GROWING : VERDICT_FLAT);
		assert_in_range(trend.rate, grows * 49000, grows * 51000);
		profile_destroy(image->profile);
	}
}

/* One stack allocates 2,000 buffers, and another keeps giving them new sizes at random. */
static void buffers_that_only_change_stacks_do_not_grow(void **state)
{
	enum { BUFFERS = 2000 };
	struct image *image = new_image(ROOMY, NULL);
	uint64_t random = 1;

	image->facts.from_start = true;
	for (uint64_t at = 1; at <= BUFFERS; at++)
		allocate_at(image, at, 4000, LEAK, 1);
	for (uint64_t tick = 1; tick <= 6000; tick++) {
		uint64_t at = 1 + random_below(&random, BUFFERS);

		image_advance(image, tick * TICK);
		image_begin_release(image, at);
		image_finish_release(image, at, tick * TICK);
		allocate_at(image, at, 3000 + random_below(&random, 2000), CACHE, tick * TICK);
		if (tick % 1000 == 0)
			assert_int_not_equal(trend_at(image, CACHE, tick * TICK).verdict,
					     VERDICT_GROWING);
	}
	profile_destroy(image->profile);
}

/* It frees each older block for a larger one, which only the process's size shows. */
static void a_cache_is_not_flat_while_growth_is_unexplained(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	for (uint64_t tick = 1; tick <= 1000; tick++) {
		release_at(image, tick, tick * TICK);
		allocate_at(image, tick, 5000, CACHE, tick * TICK);
		image->facts.size.rss_bytes = image->facts.size.anonymous_bytes += 1000;
	}
	assert_int_equal(trend_at(image, CACHE, 1000 * TICK).verdict, VERDICT_TOO_EARLY);
	profile_destroy(image->profile);
}

/* It fills at an even pace, and doubles once, after 20 s. */
static void a_vector_grows_between_its_doublings(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	allocate_at(image, 1, 16 * MIB, LEAK, 1);
	for (uint64_t tick = 1; tick <= 5000; tick++) {
		image_advance(image, tick * TICK);
		if (tick == 2000) {
			allocate_at(image, 2, 32 * MIB, LEAK, tick * TICK);
			release_at(image, 1, tick * TICK);
		}
		image->facts.size.rss_bytes = image->facts.size.anonymous_bytes =
			8 * MIB + tick * 4 * KIB;
		image->residency = (struct residency){ tick * TICK, .size = image->facts.size };
		image->profile->stacks.entries[stack_number(image, VIEW_HEAP, LEAK)]
			.resident_bytes = image->facts.size.rss_bytes;
		if (tick % 250)
			continue;
		assert_int_equal(trend_at(image, LEAK, tick * TICK).verdict, VERDICT_GROWING);
		assert_in_range(trend_at(image, LEAK, tick * TICK).resident_rate, 360 * KIB,
				440 * KIB);
		if (tick > 2000)
			assert_in_range(trend_at(image, LEAK, tick * TICK).rate, 360 * KIB,
					440 * KIB);
	}
	profile_destroy(image->profile);
}

/* The points come to be 1,024 ms apart, so each finds a little more of the batch than the last. */
static void a_batch_every_second_is_no_leak(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	for (uint64_t i = 1; i < 45000; i++) {
		allocate_at(image, 1 + i % 1000, 100, SAWTOOTH, i * MILLISECOND);
		for (uint64_t block = 1; i % 1000 == 999 && block <= 1000; block++)
			release_at(image, block, i * MILLISECOND);
		if (i % 500 == 250 && i > 3000)
			assert_int_not_equal(trend_at(image, SAWTOOTH, i * MILLISECOND).verdict,
					     VERDICT_GROWING);
	}
	profile_destroy(image->profile);
}

static void a_stack_that_shrinks_lowers_the_rate(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	for (uint64_t block = 1; block <= 2000; block++)
		allocate_at(image, block, 300, STEP, 1);
	for (uint64_t tick = 1; tick <= 1000; tick++) {
		release_at(image, tick, tick * TICK);
		allocate_at(image, (LEAK << 24) + tick, 100, LEAK, tick * TICK);
	}

	struct snapshot *snapshot = ranked_at(image, SORT_LIVE, 1000 * TICK);
	const struct view_snapshot *heap = &snapshot->images->views[VIEW_HEAP];

	assert_int_equal(trace_first_frame(heap->rows->trace), LEAK);
	assert_in_range(-heap->rate, 19800, 20200);
	rank_in_place(snapshot, SORT_LIVE, true);
	assert_int_equal(trace_first_frame(heap->rows->trace), STEP);
	snapshot_release(snapshot);
	profile_destroy(image->profile);
}

/* As a JVM commits its metaspace: over a reservation that is older than the trace. */
static void memory_committed_in_an_older_reservation_grows(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	regions_adopt(&image->regions, &(struct new_region){ .length = 1000 * PAGE_BYTES });
	for (uint64_t tick = 1; tick < 600; tick++) {
		image_advance(image, tick * TICK);
		regions_map(&image->regions,
			    &(struct new_region){ tick * PAGE_BYTES, PAGE_BYTES, tick * TICK,
						  .stack = stack_number(image, VIEW_PAGES, LEAK) });
		image->facts.size.rss_bytes = image->facts.size.anonymous_bytes += PAGE_BYTES;
	}

	struct snapshot *snapshot = ranked_at(image, SORT_GROWTH, 600 * TICK);
	const struct view_snapshot *pages = &snapshot->images->views[VIEW_PAGES];

	assert_int_equal(pages->rows->trend.verdict, VERDICT_GROWING);
	assert_in_range(pages->rate, 99 * PAGE_BYTES, 101 * PAGE_BYTES);
	snapshot_release(snapshot);
	profile_destroy(image->profile);
}

static void a_leak_that_is_swapped_out_grows(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	image->facts.sample_bytes = KIB;
	for (uint64_t tick = 1; tick <= 1000; tick++) {
		allocate_at(image, tick, 30000, LEAK, tick * TICK);
		image->facts.size.swap_bytes += 30016;
	}
	assert_int_equal(trend_at(image, LEAK, 1000 * TICK).verdict, VERDICT_GROWING);
	profile_destroy(image->profile);
}

static void a_full_cache_of_mappings_is_no_leak(void **state)
{
	struct image *image = new_image(ROOMY, NULL);

	regions_adopt(&image->regions, &(struct new_region){ .length = 1000 * PAGE_BYTES });
	for (uint64_t tick = 1; tick < 600; tick++) {
		image_advance(image, tick * TICK);
		regions_map(
			&image->regions,
			&(struct new_region){ tick * PAGE_BYTES, PAGE_BYTES, tick * TICK,
					      .stack = stack_number(image, VIEW_PAGES, CACHE) });
	}

	struct snapshot *snapshot = ranked_at(image, SORT_GROWTH, 600 * TICK);

	assert_true(snapshot->images->views[VIEW_PAGES].rows->trend.replacing);
	snapshot_release(snapshot);
	profile_destroy(image->profile);
}

static void the_stated_error_holds_as_often_as_it_claims(void **state)
{
	enum { RUNS = 400, BLOCKS = 3000, MEAN = 16384 };
	uint64_t random = 1;
	double ratios = 0;
	int held = 0;

	for (int run = 0; run < RUNS; run++) {
		struct image *image = new_image(ROOMY, NULL);
		const struct cost *cost = &image->views[VIEW_HEAP].cost;
		double truth = 0;

		image->facts.sample_bytes = MEAN;
		image->profile->options.seed = run;
		for (uint64_t i = 1; i <= BLOCKS; i++) {
			uint64_t size = random_below(&random, i % 50 ? 1000 : 40000);

			truth += (double)size;
			if (is_drawn(size, MEAN, &random))
				allocate_at(image, i, size, 1, 1);
		}
		ratios += (double)cost->live_bytes / truth;
		held += fabs((double)cost->live_bytes - truth) <=
			(double)margin_of_error(cost->live_variance);
		profile_destroy(image->profile);
	}
	assert_true(fabs(ratios / RUNS - 1) < 0.01);
	assert_in_range(held, RUNS * 92 / 100, RUNS * 98 / 100);
}

RUN_TESTS(TEST(each_stack_has_its_share_of_the_peak), TEST(a_spike_outlasts_a_full_table),
	  TEST(the_points_are_true_however_long_the_run),
	  TEST(a_leak_grows_and_a_full_cache_does_not), TEST(a_cache_is_no_leak_whatever_hides_it),
	  TEST(a_burst_of_older_releases_hides_no_leak),
	  TEST(a_rough_estimate_gets_no_wrong_verdict),
	  TEST(frozen_figures_do_not_make_a_leak_flat), TEST(a_full_cache_of_mappings_is_no_leak),
	  TEST(a_realloc_of_an_older_block_grows_by_the_difference),
	  TEST(a_buffer_that_doubles_grows), TEST(a_queue_that_falls_behind_grows),
	  TEST(a_backlog_grows_by_what_is_not_consumed),
	  TEST(a_leak_that_frees_an_old_block_now_and_then_grows),
	  TEST(many_older_buffers_grow_by_their_differences),
	  TEST(buffers_that_only_change_stacks_do_not_grow),
	  TEST(a_cache_is_not_flat_while_growth_is_unexplained),
	  TEST(a_vector_grows_between_its_doublings), TEST(a_batch_every_second_is_no_leak),
	  TEST(a_stack_that_shrinks_lowers_the_rate),
	  TEST(memory_committed_in_an_older_reservation_grows),
	  TEST(a_leak_that_is_swapped_out_grows),
	  TEST(the_stated_error_holds_as_often_as_it_claims))
