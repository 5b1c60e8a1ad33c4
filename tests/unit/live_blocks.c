/* The table of live blocks, against a plain array. */
#include "unit.h"

#include "user/profile/live_blocks.h"

#include <math.h>

#define ADDRESSES 30000

struct sums {
	int64_t bytes[2], count[2]; /* by stack */
};

static void observe(void *context, const struct block *block, int sign)
{
	struct sums *sums = context;
	int64_t change = sign * (int64_t)block->weight;

	sums->bytes[block->stack] += (int64_t)block->size * change;
	sums->count[block->stack] += change;
}

static void add_to_sums(void *sums, struct block *block)
{
	observe(sums, block, +1);
}

static struct block block_of(uint64_t number, uint64_t size, uint32_t stack)
{
	return (struct block){
		.address = 16 * (number + 1), .size = size, .stack = stack, .weight = 1
	};
}

static void it_is_exact_while_there_is_room(void **state)
{
	for (uint64_t seed = 1; seed <= 4; seed++) {
		SCOPED uint64_t *model = NEW_ARRAY(uint64_t, ADDRESSES); /* a size plus one */
		struct budget budget = { .limit = 4 * MIB };
		struct sums sums = { 0 };
		struct live_blocks *blocks = live_blocks_create(&budget, seed, observe, &sums);
		uint64_t random = seed, bytes = 0;

		for (int step = 0; step < 200000; step++) {
			uint64_t number = random_below(&random, ADDRESSES), held = model[number];
			struct block block = block_of(number, random_below(&random, 1000), 0),
				     removed;

			bytes -= held ? held - 1 : 0;
			if (random_below(&random, 100) < (step < 100000 ? 70 : 30)) {
				assert_int_equal(live_blocks_add(blocks, block), !held);
				model[number] = block.size + 1;
				bytes += block.size;
			} else {
				assert_int_equal(
					live_blocks_remove(blocks, block.address, &removed),
					!!held);
				assert_true(!held || removed.size == held - 1);
				model[number] = 0;
			}
			if (step % 5000 == 0)
				live_blocks_shrink(blocks, SIZE_MAX, false);
			assert_int_equal(sums.bytes[0], bytes);
		}
		assert_int_equal(live_blocks_thinned(blocks), 0);
		live_blocks_destroy(blocks);
		assert_int_equal(budget.used, 0);
	}
}

/* Mixed sizes under one stack, half of which are freed again; then a late leak under another. */
static struct sums flood(uint64_t seed, struct sums *truth)
{
	struct budget budget = { .limit = 64 * KIB };
	struct sums sums = { 0 }, visited = { 0 };
	struct live_blocks *blocks = live_blocks_create(&budget, seed, observe, &sums);

	*truth = (struct sums){ 0 };
	for (uint64_t i = 0; i < ADDRESSES; i++) {
		bool late = i >= ADDRESSES - 5000;
		struct block block = block_of(i, late ? 40 : 8 << i % 7, late);

		live_blocks_add(blocks, block);
		observe(truth, &block, 1);
		if (!late && i >= 1000 && i % 2) {
			block = block_of(i - 1000, 8 << (i - 1000) % 7, 0);
			live_blocks_remove(blocks, block.address, NULL);
			observe(truth, &block, -1);
		}
		assert_true(budget.used <= budget.limit);
		if (i % 7000 == 6999)
			live_blocks_shrink(blocks, budget.used / 4, true);
	}
	assert_true(live_blocks_thinned(blocks) > ADDRESSES / 2);
	live_blocks_visit(blocks, add_to_sums, &visited);
	assert_memory_equal(&visited, &sums, sizeof(sums));
	live_blocks_destroy(blocks);
	return sums;
}

static void thinning_is_unbiased(void **state)
{
	enum { RUNS = 150, FIGURES = 4 };
	double sum[FIGURES] = { 0 }, squares[FIGURES] = { 0 };

	for (uint64_t seed = 0; seed < RUNS; seed++) {
		struct sums truth, sums = flood(hash_word(seed), &truth);

		for (int i = 0; i < FIGURES; i++) {
			double error =
				i < 2 ? (double)sums.bytes[i] / (double)truth.bytes[i] - 1
				      : (double)sums.count[i - 2] / (double)truth.count[i - 2] - 1;

			sum[i] += error;
			squares[i] += error * error;
		}
	}
	for (int i = 0; i < FIGURES; i++) {
		double standard_error = sqrt(squares[i]) / RUNS;

		assert_true(standard_error > 0 && standard_error < 0.015);
		assert_true(fabs(sum[i] / RUNS) < 3.5 * standard_error);
	}
}

static void large_blocks_stay_exact_and_a_flood_ebbs(void **state)
{
	struct budget budget = { .limit = 64 * KIB };
	struct sums sums = { 0 };
	struct live_blocks *blocks = live_blocks_create(&budget, 1, observe, &sums);

	for (uint64_t i = 0; i < ADDRESSES; i++)
		live_blocks_add(blocks, i % 100 ? block_of(i, 16, 0) : block_of(i, MIB, 1));
	assert_int_equal(sums.count[1], ADDRESSES / 100);
	for (uint64_t i = 0; i < ADDRESSES; i++)
		live_blocks_remove(blocks, block_of(i, 0, 0).address, NULL);
	assert_memory_equal(&sums, &(struct sums){ 0 }, sizeof(sums));
	for (uint64_t i = 0; i < 100; i++)
		live_blocks_add(blocks, block_of(i, 1, 0));
	assert_int_equal(sums.count[0], 100);
	live_blocks_destroy(blocks);
}

static void it_shrinks_to_next_to_nothing(void **state)
{
	struct budget budget = { .limit = 4 * MIB };
	struct sums sums = { 0 };
	struct live_blocks *blocks = live_blocks_create(&budget, 1, observe, &sums);

	for (uint64_t i = 0; i < ADDRESSES; i++)
		live_blocks_add(blocks, i % 3000 ? block_of(i, 16, 0) : block_of(i, GIB, 1));
	live_blocks_shrink(blocks, budget.used, true);
	assert_true(budget.used < 2 * KIB);
	for (uint64_t i = 0; i < ADDRESSES; i += 3000)
		assert_true(live_blocks_remove(blocks, block_of(i, 0, 0).address, NULL));
	live_blocks_destroy(blocks);
	assert_int_equal(budget.used, 0);
}

RUN_TESTS(TEST(it_is_exact_while_there_is_room), TEST(thinning_is_unbiased),
	  TEST(large_blocks_stay_exact_and_a_flood_ebbs), TEST(it_shrinks_to_next_to_nothing))
