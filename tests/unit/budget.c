/* Tables that share one budget: who gives way, and when. */
#include "model.h"

#include "user/profile/runtime_frames.h"

#define LIMIT (4 * MIB)
#define PAGE 4096
#define DAY (86400 * SECOND)

enum flood { OF_BLOCKS, OF_STACKS, OF_FRAMES, OF_REGIONS, FLOOD_COUNT };

static uint32_t stack_of_new_frames(struct image *image, uint64_t number)
{
	union trace_buffer buffer = { { .id = hash_word(number), .depth = 20, .end = WALK_ROOT } };
	uint64_t frames[20];

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = number * ARRAY_SIZE(frames) + i;
	trace_pack(&buffer.trace, frames);
	return stacks_intern(&image->profile->stacks, &image->views[VIEW_HEAP], &buffer.trace);
}

/* Adds item NUMBER of a flood. No two floods share an address or a stack. */
static void add(struct image *image, enum flood flood, uint64_t number)
{
	uint64_t key = (uint64_t)(flood + 1) << 32 | number;

	if (flood == OF_REGIONS)
		regions_map(&image->regions, &(struct new_region){
						     .start = 2 * key * PAGE,
						     .length = PAGE,
						     .stack = stack_number(image, VIEW_PAGES, 1),
					     });
	else if (flood == OF_FRAMES)
		image_allocate(image, &(struct allocation){ key, 100, 0,
							    stack_of_new_frames(image, key), 1 });
	else
		allocate_at(image, key, 100, flood == OF_STACKS ? key : 1, 0);
	assert_true(total_budget_load(&image->profile->total) <= LIMIT + LIMIT / 32);
}

static bool has_lost(const struct image *image)
{
	struct losses none = { 0 };

	return (image->blocks && live_blocks_thinned(image->blocks)) ||
	       memcmp(&image->views[VIEW_HEAP].losses, &none, sizeof(none)) != 0 ||
	       memcmp(&image->views[VIEW_PAGES].losses, &none, sizeof(none)) != 0;
}

/* Returns how many items it took until something gave way. */
static uint64_t fill(struct image *image, enum flood flood)
{
	uint64_t count = 0;
	size_t highest = 0;

	for (; !has_lost(image); count++) {
		highest = MAX(highest, total_budget_load(&image->profile->total));
		add(image, flood, count);
	}
	assert_true(highest > LIMIT / 16 * 15);
	return count;
}

static void overfill(struct image *image, enum flood flood)
{
	for (uint64_t count = fill(image, flood), i = count; i < 2 * count; i++)
		add(image, flood, i);
}

/* How many items of each flood an empty budget holds exactly. */
static uint64_t capacity_for(enum flood flood)
{
	struct image *image = new_image(LIMIT, NULL);
	uint64_t count = fill(image, flood);

	profile_destroy(image->profile);
	return count;
}

static void each_kind_may_take_the_whole_budget(void **state)
{
	assert_true(capacity_for(OF_BLOCKS) > LIMIT / 64);
	assert_true(capacity_for(OF_STACKS) > LIMIT / 768);
	assert_true(capacity_for(OF_REGIONS) > LIMIT / 256);
}

/* The first is charged for the frames that all share, and cannot free them. */
static void processes_that_share_frames_stay_within_the_budget(void **state)
{
	struct image *images[30] = { new_image(LIMIT, NULL) };

	for (size_t i = 0; i < ARRAY_SIZE(images); i++) {
		images[i] = images[i] ?: add_image(images[0]->profile);
		for (uint64_t stack = 0; stack < (i < 2 ? 200 : 0); stack++)
			add(images[i], OF_FRAMES, stack);
	}
	for (uint64_t block = 0; block < 8000; block++)
		for (size_t i = 2; i < ARRAY_SIZE(images); i++)
			add(images[i], OF_BLOCKS, block);
	profile_destroy(images[0]->profile);
}

/* The modest one comes before the flood, or after it. It takes a fifth of the budget. */
static void a_greedy_process_spoils_no_other(void **state)
{
	for (enum flood need = 0; need < FLOOD_COUNT; need++) {
		uint64_t count = capacity_for(need) / 5;

		for (unsigned round = 0; round < 2 * FLOOD_COUNT; round++) {
			struct image *greedy = new_image(LIMIT, NULL);
			struct image *modest = add_image(greedy->profile);

			if (round % 2)
				overfill(greedy, round / 2);
			for (uint64_t i = 0; i < count; i++)
				add(modest, need, i + (1 << 24));
			if (round % 2 == 0)
				overfill(greedy, round / 2);
			assert_false(has_lost(modest));
			profile_destroy(greedy->profile);
		}
	}
}

static void no_kind_starves_another_and_a_late_leak_gets_in(void **state)
{
	for (enum flood first = 0; first < FLOOD_COUNT; first++) {
		struct image *image = new_image(LIMIT, NULL);

		overfill(image, first);
		for (uint64_t i = 0; i < 60000; i++)
			add(image,
			    i % 10   ? OF_BLOCKS
			    : i % 20 ? OF_STACKS
				     : OF_REGIONS,
			    i + (1 << 24));
		for (uint64_t i = 1; i <= 1000; i++)
			allocate_at(image, i, 100000, 2, 0);
		assert_true(image->block_budget.used > LIMIT / 6);
		assert_true(image->views[VIEW_HEAP].stack_count > 300);
		assert_true(image->regions.ranges.count >= 3000);

		struct snapshot *snapshot = ranked_at(image, SORT_LIVE, 1);
		const struct view_snapshot *heap = &snapshot->images->views[VIEW_HEAP];
		uint64_t sum = 0;

		assert_int_equal(trace_first_frame(heap->rows->trace), 2);
		assert_int_equal(heap->rows->cost.live_count, 1000);
		for_each_row(row, heap)
			sum += row->cost.live_bytes;
		assert_int_equal(sum, heap->cost.live_bytes);
		snapshot_release(snapshot);
		profile_destroy(image->profile);
	}
}

static void what_a_flood_leaves_behind_is_room_again(void **state)
{
	uint64_t blocks = capacity_for(OF_BLOCKS) * 3 / 4, stacks = capacity_for(OF_STACKS) * 3 / 4;
	struct image *image = new_image(LIMIT, NULL);

	for (uint64_t i = 1; i <= blocks; i++)
		allocate_at(image, i, 100, 1, 0);
	for (uint64_t i = 1; i <= blocks; i++)
		image_release(image, i, 0);
	for (uint64_t i = 0; i < stacks; i++)
		add(image, OF_STACKS, i);
	assert_false(has_lost(image));

	struct profile *profile = image->profile;

	profile_discard_image(image);
	assert_int_equal(profile->total.used, 0);
	profile_destroy(profile);
}

static void idle_stacks_go_before_blocks_are_thinned(void **state)
{
	uint64_t blocks = capacity_for(OF_BLOCKS) / 2, stacks = capacity_for(OF_STACKS) * 3 / 4;
	struct image *image = new_image(LIMIT, NULL);
	const struct losses *losses = &image->views[VIEW_HEAP].losses;

	for (uint64_t i = 0; i < stacks; i++) {
		allocate_at(image, 1, 100, 10 + i, 0);
		image_release(image, 1, 0);
	}
	for (uint64_t i = 0; i < blocks; i++)
		add(image, OF_BLOCKS, i);
	assert_true(losses->counts[LOSS_EVICTED]);
	assert_int_equal(losses_accuracy(losses), ACCURACY_EXACT);
	assert_int_equal(live_blocks_thinned(image->blocks), 0);
	profile_destroy(image->profile);
}

static void histories_go_before_stacks_are_folded(void **state)
{
	uint64_t count = capacity_for(OF_STACKS) * 7 / 8;
	struct image *image = new_image(LIMIT, NULL);
	const struct view *heap = &image->views[VIEW_HEAP];
	uint32_t most = 0;

	allocate_at(image, 1, MIB, 1, 0);
	for (uint64_t i = 0; i < count; i++) {
		image_advance(image, i * MILLISECOND);
		add(image, OF_STACKS, i);
		most = MAX(most, heap->history_count);
	}
	assert_true(most * sizeof(struct history) > LIMIT / 8);
	assert_int_equal(heap->history_count, 1);
	assert_false(has_lost(image));
	profile_destroy(image->profile);
}

static const struct total_budget *measured;
static size_t foreign_bytes;

static size_t measure(void)
{
	return measured->used + foreign_bytes;
}

static void memory_that_no_table_lists_counts_too(void **state)
{
	struct image *image = new_image(LIMIT, NULL);
	struct total_budget *total = &image->profile->total;
	uint64_t count = capacity_for(OF_STACKS);

	measured = total;
	foreign_bytes = LIMIT / 2;
	total->measure = measure;
	assert_in_range(fill(image, OF_STACKS), count * 2 / 5, count / 2);
	/* However much that is, the tables keep a part. */
	foreign_bytes = 2 * LIMIT;
	profile_review_budget(image->profile);
	assert_in_range(image->views[VIEW_HEAP].stack_count, count / 16, count / 4);
	profile_destroy(image->profile);
}

static void a_loan_leaves_the_tables_room_to_grow(void **state)
{
	struct image *image = new_image(LIMIT, NULL);
	struct total_budget *total = &image->profile->total;
	size_t room = total_budget_left(total);

	assert_int_equal(profile_lend(image->profile, LIMIT / 4), LIMIT / 4);
	assert_in_range(profile_lend(image->profile, LIMIT), LIMIT / 4, LIMIT / 2 + KIB);
	assert_true(total_budget_left(total) >= room / 2);
	total_budget_end_snapshot(total);
	assert_int_equal(total_budget_left(total), room);
	fill(image, OF_BLOCKS);
	assert_true(profile_lend(image->profile, LIMIT / 4) < LIMIT / 8);
	assert_true(profile_lend_all(image->profile, LIMIT / 4) > LIMIT / 2);
	profile_destroy(image->profile);
}

static void java_names_stop_at_their_ceiling(void **state)
{
	struct image *image = new_image(LIMIT, NULL);
	struct total_budget *total = &image->profile->total;
	struct runtime_frames *frames =
		&(struct runtime_frames){ .budget = { .limit = MIB, .total = total } };
	uint32_t line = 1;

	while (runtime_frame_of(runtime_frames_intern(frames, RUNTIME_hotspot,
						      (struct source){ "run", "A.java", line }))
		       ->place->sources->function)
		line++;
	assert_in_range(total->used, MIB, MIB + 16 * KIB);
	assert_true(runtime_frames_sweep(frames));
	assert_true(total->used < 16 * KIB);
	runtime_frames_deinit(frames);
	profile_destroy(image->profile);
}

static uint64_t count_older(struct image *image, uint64_t age, uint64_t time)
{
	image->profile->options.min_age = age;

	struct snapshot *snapshot = ranked_at(image, SORT_LIVE, time);
	uint64_t count = snapshot->images->views[VIEW_HEAP].cost.live_count;

	snapshot_release(snapshot);
	return count;
}

/* One block every 50 days for 20 years. */
static void a_block_is_old_at_any_age(void **state)
{
	struct image *image = new_image(LIMIT, NULL);
	const struct cost *cost = &image->views[VIEW_HEAP].cost;
	const uint64_t count = 146;

	for (uint64_t i = 1; i <= count; i++) {
		uint64_t time = i * 50 * DAY;

		allocate_at(image, i, 100, 1, time);
		assert_int_equal(count_older(image, MILLISECOND, time), i - 1);
		assert_int_equal(count_older(image, MILLISECOND, time + MILLISECOND), i);
		assert_int_equal(count_older(image, 420 * DAY, time), i - MIN(i, 9));
	}
	assert_int_equal(count_older(image, SECOND, 10000 * DAY), count);
	for (uint64_t i = 1; i <= count; i++)
		image_release(image, i, count * 50 * DAY);
	assert_int_equal(cost->live_count, 0);
	assert_int_equal(cost->temporary_count, 1);
	profile_destroy(image->profile);
}

static void any_frames_come_back_from_packing(void **state)
{
	uint64_t random = 1, frames[MAX_FRAMES], unpacked[MAX_FRAMES];

	for (int round = 0; round < 300; round++) {
		union trace_buffer buffer = {
			{ .depth = round ? random_below(&random, MAX_FRAMES + 1) : MAX_FRAMES }
		};

		for (size_t i = 0; i < buffer.trace.depth; i++) {
			frames[i] = round ? random_next(&random) >> random_below(&random, 64)
					  : ~i << 63;
			frames[i] += round % 2 && i ? frames[i - 1] : 0;
		}
		trace_pack(&buffer.trace, frames);
		trace_unpack(&buffer.trace, unpacked);
		assert_true(trace_size(&buffer.trace) <= sizeof(buffer));
		assert_memory_equal(frames, unpacked, buffer.trace.depth * sizeof(*frames));
	}
}

static void a_sparse_array_gives_its_lowest_index_and_zeros(void **state)
{
	enum { CAPACITY = 500, WORDS = 13 };
	bool taken[CAPACITY] = { false };
	uint64_t random = 1;
	struct sparse_array array;

	sparse_array_init(&array, CAPACITY, WORDS * sizeof(uint64_t));

	uint64_t(*elements)[WORDS] = (void *)array.elements;

	for (int round = 0; round < 300; round++) {
		for (uint32_t lowest = 0, left = random_below(&random, 200);
		     lowest < CAPACITY && left; lowest++) {
			if (taken[lowest])
				continue;
			assert_int_equal(sparse_array_take(&array), lowest);
			assert_int_equal(elements[lowest][0] | elements[lowest][WORDS - 1], 0);
			elements[lowest][0] = elements[lowest][WORDS - 1] = taken[lowest] = true;
			left--;
		}
		for (uint32_t i = random_below(&random, CAPACITY), end = i + 150;
		     i < MIN(end, CAPACITY); i++) {
			if (taken[i])
				sparse_array_give_back(&array, i);
			taken[i] = false;
		}
		for (uint32_t i = 0; i < CAPACITY; i++)
			assert_int_equal(elements[i][0] + elements[i][WORDS - 1], 2 * taken[i]);
	}
	sparse_array_deinit(&array);
}

RUN_TESTS(TEST(each_kind_may_take_the_whole_budget),
	  TEST(processes_that_share_frames_stay_within_the_budget),
	  TEST(a_greedy_process_spoils_no_other),
	  TEST(no_kind_starves_another_and_a_late_leak_gets_in),
	  TEST(what_a_flood_leaves_behind_is_room_again),
	  TEST(idle_stacks_go_before_blocks_are_thinned),
	  TEST(histories_go_before_stacks_are_folded), TEST(memory_that_no_table_lists_counts_too),
	  TEST(a_loan_leaves_the_tables_room_to_grow), TEST(java_names_stop_at_their_ceiling),
	  TEST(a_block_is_old_at_any_age), TEST(any_frames_come_back_from_packing),
	  TEST(a_sparse_array_gives_its_lowest_index_and_zeros))
