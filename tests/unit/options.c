/* The command line. */
#include "unit.h"

#include "user/base/clock.h"
#include "user/options/table.h"
#include "user/options/words.h"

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

RUN_TESTS(TEST(commands_split), TEST(the_last_of_an_option_counts))
