/* What counts as steady growth, over days of made-up sizes. */
#include "unit.h"

#include "user/base/clock.h"
#include "user/daemon/growth.h"

#define TICK 5
#define MINUTES(count) ((uint64_t)(count)*60)
#define DAYS(count) MINUTES((count)*24 * 60)
#define NEVER UINT64_MAX

static const struct growth_limits limits = { 30 * SECOND, 16 * MIB, MINUTES(30) * SECOND };

typedef uint64_t shape(uint64_t second);

/* The first second from FROM at which the verdict is GROWING; or NEVER. */
static uint64_t run_until(struct growth *growth, shape *bytes_at, uint64_t from, bool growing)
{
	for (uint64_t second = from; second < DAYS(7); second += TICK) {
		growth_see(growth, &limits, (second + 1) * SECOND, 100 * MIB + bytes_at(second));
		if (growth->growing == growing)
			return second;
	}
	return NEVER;
}

static uint64_t found_at(shape *bytes_at)
{
	return run_until(&(struct growth){ 0 }, bytes_at, 0, true);
}

static uint64_t fast_leak(uint64_t second)
{
	return second * MIB;
}

static uint64_t slow_leak(uint64_t second)
{
	return second * 10 * MIB / DAYS(1);
}

static uint64_t noise(uint64_t second)
{
	return hash_word(second) % (8 * MIB);
}

static uint64_t spikes(uint64_t second)
{
	return second % 20 ? GIB + second * KIB : 0;
}

static uint64_t one_step(uint64_t second)
{
	return (second > 100 ? 4 * GIB : 0) + noise(second);
}

static uint64_t sawtooth(uint64_t second)
{
	return second % 100 * MIB;
}

static uint64_t leak_under_sawtooth(uint64_t second)
{
	return sawtooth(second) + second * 16 * KIB;
}

static uint64_t slow_leak_under_noise(uint64_t second)
{
	return slow_leak(second) + noise(second);
}

static uint64_t leak_that_stops(uint64_t second)
{
	return fast_leak(MIN(second, MINUTES(100)));
}

static void leaks_are_found_at_any_speed(void **unused)
{
	assert_int_equal(found_at(fast_leak), 150);
	assert_in_range(found_at(slow_leak), DAYS(1.6), DAYS(1.6) + MINUTES(2));
	assert_in_range(found_at(slow_leak_under_noise), DAYS(1), DAYS(2));
	assert_in_range(found_at(leak_under_sawtooth), MINUTES(2), MINUTES(40));
}

static void what_comes_back_down_or_comes_once_is_no_growth(void **unused)
{
	assert_int_equal(found_at(noise), NEVER);
	assert_int_equal(found_at(spikes), NEVER);
	assert_int_equal(found_at(one_step), NEVER);
	assert_int_equal(found_at(sawtooth), NEVER);
}

static void growth_ends_after_the_calm_time_and_does_not_come_back(void **unused)
{
	struct growth growth = { 0 };
	uint64_t began = run_until(&growth, leak_that_stops, 0, true);

	assert_in_range((uint64_t)growth.rate, MIB - 1, MIB + 1);

	uint64_t ended = run_until(&growth, leak_that_stops, began, false);

	assert_in_range(ended, MINUTES(130), MINUTES(131));
	assert_int_equal(run_until(&growth, leak_that_stops, ended, true), NEVER);
}

RUN_TESTS(TEST(leaks_are_found_at_any_speed), TEST(what_comes_back_down_or_comes_once_is_no_growth),
	  TEST(growth_ends_after_the_calm_time_and_does_not_come_back))
