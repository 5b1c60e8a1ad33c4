/* What people type, and what they read. */
#include "unit.h"

#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/base/units.h"
#include "user/binary/demangle.h"
#include "user/hotspot/methods.h"
#include "user/options/pattern.h"
#include "user/options/table.h"
#include "user/report/shorten.h"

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

static void assert_pairs(char *(*convert)(const char *), const char *const (*pairs)[2],
			 size_t count)
{
	for (size_t i = 0; i < count; i++) {
		SCOPED char *result = convert(pairs[i][0]);

		assert_string_equal(result, pairs[i][1]);
	}
}

static void foreign_text_is_made_safe(void **state)
{
	const char *const pairs[][2] = {
		{ "naïve → 🙂", "naïve → 🙂" },
		{ "\033[2J\n", "\\x1b[2J\\x0a" },
		{ "\xc2\x9b", "\\xc2\\x9b" },
		{ "\xc0\xaf", "\\xc0\\xaf" },
		{ "\xe2\x80", "\\xe2\\x80" },
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },
		{ "\u061c\u200f", "\\xd8\\x9c\\xe2\\x80\\x8f" },
		{ "\xe0\x9f\xbf\xf0\x8f\xbf\xbf", "\\xe0\\x9f\\xbf\\xf0\\x8f\\xbf\\xbf" },
		{ "\U0010ffff\xf4\x90\x80\x80", "\U0010ffff\\xf4\\x90\\x80\\x80" },
	};

	assert_pairs(text_printable, pairs, ARRAY_SIZE(pairs));
}

static void names_demangle(void **state)
{
	const char *const pairs[][2] = {
		{ "_ZN4shop5CacheIiE8rememberEi", "shop::Cache<int>::remember(int)" },
		{ "_Znwm@@GLIBCXX_3.4", "operator new(unsigned long)" },
		{ "_ZN4leak5cache4fill17h0123456789abcdefE", "leak::cache::fill" },
		{ "_RNvNtCs1234_4leak5cache4fill", "leak::cache::fill" },
		{ "_Znonsense", "_Znonsense" },
		{ "f", "f" },
	};

	assert_pairs(demangle, pairs, ARRAY_SIZE(pairs));
}

/* Each argument is a pair of the one before, so the whole name would be 2^35 of the first. */
static void a_name_that_doubles_is_cut(void **state)
{
	SCOPED char *symbol = xstrdup("_Z1f1pIiiE");

	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++) {
		SCOPED char *pair = xasprintf("S_IS%c_S%c_E", *digit, *digit);

		symbol = reconcat(symbol, symbol, pair, NULL);
	}

	SCOPED char *name = demangle(symbol), *bare = demangle_without_parameters(symbol);

	assert_true(starts_with(name, "f(p<int, int>, p<p<int, int>, p<int, int> >, "));
	assert_int_equal(strlen(name), MAX_TEXT_BYTES);
	assert_string_equal(bare, "f");
}

static void names_shorten(void **state)
{
	const char *const pairs[][2] = {
		{ "shop::Cache<std::pair<int, int> >::remember(int) const",
		  "shop::Cache<…>::remember" },
		{ "std::vector<int> make<int>(char const*)", "make<…>" },
		{ "unsigned long (anonymous namespace)::f<1>()", "(anonymous namespace)::f<…>" },
		{ "operator new[](unsigned long)", "operator new[]" },
		{ "bool operator< <int>(a, b)", "operator< <…>" },
		{ "a::operator()(int) [clone .cold]", "a::operator()" },
		{ "f() const::{lambda(int)#5}::operator()(int) const",
		  "f::{lambda(int)#5}::operator()" },
		{ "name[abi:cxx11]()", "name" },
		{ "<alloc::vec::Vec<T> as core::clone::Clone>::clone",
		  "<alloc::vec::Vec<T> as core::clone::Clone>::clone" },
		{ "query::run::<cache::Default<u32>, false>", "query::run::<…>" },
		{ "core::fmt::<impl Debug for u8>::fmt", "core::fmt::<impl Debug for u8>::fmt" },
		{ "runtime.(*mheap).grow", "runtime.(*mheap).grow" },
		{ "LazyCompile:*hot loop.js:3", "LazyCompile:*hot loop.js:3" },
	};

	assert_pairs(shorten_function, pairs, ARRAY_SIZE(pairs));
}

static void commands_split(void **state)
{
	char **words = split_words(" a\\ b 'c\\' \"d\\\"\\e\"f '' ");

	assert_int_equal(countargv(words), 4);
	assert_string_equal(words[0], "a b");
	assert_string_equal(words[1], "c\\");
	assert_string_equal(words[2], "d\"\\ef");
	assert_string_equal(words[3], "");
	freeargv(words);
	assert_null(split_words("a 'b"));
}

static void hotspots_packed_forms(void **state)
{
	/* Line 300 from bytecode 0, 302 from 4, and 299 from 9; in the old form, and the new. */
	const uint8_t tables[2][9] = { { 0xff, 0, 216, 6, 4 << 3 | 2, 0xff, 10, 5, 0 },
				       { 0xff, 1, 217, 7, 4 << 3 | 2, 0xff, 11, 6, 0 } };
	const uint32_t lines[] = { 300, 300, 300, 300, 302, 302, 302, 302, 302, 299, 299 };

	for (uint8_t form = 0; form < 2; form++) {
		for (uint32_t bytecode = 0; bytecode < ARRAY_SIZE(lines); bytecode++)
			assert_int_equal(
				packed_line(&(struct packed){ tables[form], tables[form] + 9, form,
							      false },
					    bytecode),
				lines[bytecode]);
		assert_int_equal(
			packed_line(&(struct packed){ tables[form], tables[form] + 7, form, false },
				    10),
			0);
	}
}

static void limits_read_each_side_once(void **state)
{
	size_t reads = 0;

	assert_int_equal(MIN(++reads, 9), 1);
	assert_int_equal(MAX(MIN(++reads, 9), 0), 2);
}

static void patterns_that_explode_are_known(void **state)
{
	const char *modest[] = {
		"",
		"^(http|grpc)-[a-z]+$",
		"[0-9a-f]{64}",
		"operator\\+\\+\\+\\+\\+\\+\\+\\+\\+",
		"[]++++++++++[:alpha:]{999}]",
		"(a+b){2,8}",
		"(a*b)*",
		"(a|b?c)+.*?",
		"(a{1,3})*",
		"^a$|^b$|^c$|^d$|^e$|^f$|^g$|^h$|^i$",
		"(^a$|^b$|^c$|^d$|^e$|^f$|^g$|^h$|^i$)",
		"^std::(.*)*push_back$",
		"^([a-z]*_?)+$",
		"$a**",
		"(a*b?)*",
		"(a|)+",
		"(a{0,3})*",
		"a{",
		"[",
		"\\",
		")",
	};
	const char *explosive[] = {
		"a++++++++++++++++++++",
		"a{30000}",
		"(^)*",
		"(\\b|\\B|$)*",
		"(\\b\\B)+*",
		"^(a*|b*)*(a*|b*)*(a*|b*)*(a*|b*)*",
		"(a?){200}",
		"(a\\b\\b\\b\\b\\b\\b\\b\\b\\b)(\\b\\b\\b\\b\\b\\b\\b\\b\\bb)",
		"(^|$)(^|$)(^|$)(^|$)(^|$)(^|$)(^|$)(^|$)(\\b|$)",
		"a{1,99}{1,99}",
		"((a{20})b){,20}",
		"(a{99}[)]){99}",
		"(a{99}\\)){99}",
		"((((((((((((((((((((((((((((((((((a",
	};

	for (size_t i = 0; i < ARRAY_SIZE(modest); i++)
		assert_true(pattern_is_modest(modest[i]));
	for (size_t i = 0; i < ARRAY_SIZE(explosive); i++)
		assert_false(pattern_is_modest(explosive[i]));
}

static void the_last_of_an_option_counts(void **state)
{
	char *words[] = {
		"allocbpf", "-T3", "-p", "7,8", "--top=4", "-avp9", "-o", "250", "2", NULL
	};
	struct options options;

	assert_null(options_parse(&options, ARRAY_SIZE(words) - 1, words));
	assert_int_equal(options.top, 4);
	assert_int_equal(options.pid_count, 3);
	assert_int_equal(options.min_age, 250 * MILLISECOND);
	assert_int_equal(options.interval, 2 * SECOND);
	assert_true(options.show_allocs && options.verbose);
	options_deinit(&options);
}

RUN_TESTS(TEST(sizes_parse), TEST(times_parse), TEST(figures_read_well),
	  TEST(foreign_text_is_made_safe), TEST(names_demangle), TEST(a_name_that_doubles_is_cut),
	  TEST(names_shorten), TEST(commands_split), TEST(limits_read_each_side_once),
	  TEST(hotspots_packed_forms), TEST(patterns_that_explode_are_known),
	  TEST(the_last_of_an_option_counts))
