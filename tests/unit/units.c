/* Sizes, times and counts, as people type and read them. */
#include "unit.h"

#include "user/base/clock.h"
#include "user/base/units.h"

static void sizes_parse(void **state)
{
	const char *same[] = {
		"64M", "64m", "64MiB", "64 MB", " 65536k\r\n", "67108864", "0.0625G"
	};
	const char *wrong[] = { "",	 "M",	  "-1",	 "1e3",		"0x10",
				"1,000", "1 M B", "nan", "9999999999T", "." };
	uint64_t bytes;

	for (size_t i = 0; i < ARRAY_SIZE(same); i++) {
		assert_true(parse_size(same[i], &bytes));
		assert_int_equal(bytes, 64 * MIB);
	}
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_false(parse_size(wrong[i], &bytes));
}

static void times_parse(void **state)
{
	const char *same[] = { "90", "90s", "1.5m", "90000ms", "0.025h", "90 S" };
	uint64_t time;

	for (size_t i = 0; i < ARRAY_SIZE(same); i++) {
		assert_true(parse_time(same[i], SECOND, &time));
		assert_int_equal(time, 90 * SECOND);
	}
	assert_true(parse_time("500", MILLISECOND, &time));
	assert_int_equal(time, SECOND / 2);
	assert_false(parse_time("5x", SECOND, &time));
	assert_false(parse_count("1.0", &time));
}

static void figures_read_well(void **state)
{
	assert_string_equal(format_size(999).text, "999 B");
	assert_string_equal(format_size(1023 * KIB).text, "1.0 MiB");
	assert_string_equal(format_size(240 * MIB).text, "240 MiB");
	assert_string_equal(format_size(UINT64_MAX).text, "16.0 EiB");
	assert_string_equal(format_change(-1536).text, "-1.5 KiB");
	assert_string_equal(format_count(1234567).text, "1,234,567");
	assert_string_equal(format_time(125 * SECOND).text, "2 min 5 s");
}

static void limits_read_each_side_once(void **state)
{
	size_t reads = 0;

	assert_int_equal(MIN(++reads, 9), 1);
	assert_int_equal(MAX(MIN(++reads, 9), 0), 2);
}

RUN_TESTS(TEST(sizes_parse), TEST(times_parse), TEST(figures_read_well),
	  TEST(limits_read_each_side_once))
