/* The parts of a gate that run in the target. */
#include "unit.h"

#include "user/gate/inside/blocks.h"
#include "user/gate/inside/draw.h"

#include <math.h>
#include <sys/mman.h>

static void draws_follow_the_logarithm(void **state)
{
	const uint64_t means[] = { 1, 4096, 512 * KIB, 64 * MIB };
	uint64_t seed = 1;

	for (int i = 0; i < 100000; i++) {
		uint64_t random = random_next(&seed) >> i % 64 | 1, mean = means[i / 64 % 4];
		long double wanted = -logl(ldexpl(random, -64)) * mean;
		long double error = wanted - draw_exponential(random, mean);

		assert_true(error > -0.05 && error < 1.05);
	}
	assert_int_equal(draw_exponential(0, 1000), 44361);
	assert_int_equal(draw_exponential(UINT64_MAX, 64 * MIB), 0);
}

static struct gate_state *new_state(void)
{
	return mmap(NULL, sizeof(struct gate_state), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void the_set_is_exact_until_it_says_that_it_is_full(void **unused)
{
	struct gate_state *state = new_state();
	uint64_t count = 0;

	while (blocks_add(state, (count + 1) * 48))
		count++;
	assert_true(count > 400000);
	for (uint64_t i = 1; i <= count; i++) {
		assert_false(blocks_remove(state, i * 48 + 16));
		assert_true(blocks_remove(state, i * 48));
		assert_false(blocks_remove(state, i * 48));
	}
	assert_false(blocks_remove(state, 0));
	for (size_t i = 0; i < FILTER_BYTES; i++)
		assert_int_equal(state->filter[i], 0);
	munmap(state, sizeof(*state));
}

static void a_full_count_hides_no_block(void **unused)
{
	struct gate_state *state = new_state();

	for (uint64_t i = 1; i <= 1000; i++)
		assert_true(blocks_add(state, i * 4 * GIB));
	for (uint64_t i = 1; i <= 1000; i++)
		assert_true(blocks_remove(state, i * 4 * GIB));
	munmap(state, sizeof(*state));
}

static void a_block_that_is_being_replaced_makes_way_for_the_next(void **unused)
{
	struct gate_state *state = new_state();

	assert_true(blocks_add(state, 48) && blocks_begin_replacing(state, 48));
	assert_true(blocks_add(state, 48) && blocks_add(state, 48));
	blocks_end_replacing(state, 48, false);
	assert_true(blocks_remove(state, 48));
	assert_false(blocks_remove(state, 48));

	/* This call never returns. */
	assert_true(blocks_add(state, 48) && blocks_begin_replacing(state, 48));
	assert_true(blocks_remove(state, 48));
	assert_int_equal(*filter_count(state, 48), 0);
	munmap(state, sizeof(*state));
}

RUN_TESTS(TEST(a_block_that_is_being_replaced_makes_way_for_the_next),
	  TEST(draws_follow_the_logarithm), TEST(the_set_is_exact_until_it_says_that_it_is_full),
	  TEST(a_full_count_hides_no_block))
