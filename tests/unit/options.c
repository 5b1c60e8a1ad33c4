/* The command line. */
#include "unit.h"

#include "user/base/clock.h"
#include "user/options/pattern.h"
#include "user/options/table.h"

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

RUN_TESTS(TEST(commands_split), TEST(patterns_that_explode_are_known),
	  TEST(the_last_of_an_option_counts))
