/* Patterns: as grep -E reads them, as Perl does, and as names. */
#include "unit.h"

#include "user/base/pattern.h"

#include <regex.h>

static bool matches(const char *text, const char *name)
{
	struct pattern *pattern = NULL;

	if (pattern_create(text, &pattern))
		fail_msg("'%s' is refused", text);

	bool result = pattern_matches(pattern, name, false);

	assert_int_equal(pattern_take_undecided(pattern), 0);
	pattern_destroy(pattern);
	return result;
}

static void patterns_mean_what_was_meant(void **state)
{
	const struct {
		const char *pattern, *matched, *passed_over;
	} cases[] = {
		{ "step\\d+", "step12", "stepd" },
		{ "^[\\w:]+$", "a::b", "a b" },
		{ "^\\xff+\\p{Lu}+$", "\377\377AB", "\377ab" },
		{ "(?i)foo", "a_FOO", "fo" },
		{ "Map(?!Entry)", "MapKey", "MapEntry" },
		{ "^\\Qa.(\\E+$", "a.(", "ab(" },
		{ "^(|)(\\1\\1)*a", "a", "b" },
		{ "(\\w+)::\\10", "a::Foo::Foo0", "Foo::Bar0" },
		{ "^a.b$", "a\377b", "a\303\251b" },
		{ "^a.b$", "a\nb", "a.b\n" },
		{ "operator()", "Hash::operator()(int) const", "operator new(unsigned long)" },
		{ "operator new[]", "operator new[](unsigned long)",
		  "operator new(unsigned long)" },
		{ "^operator new[]|operator[]$", "Map::operator[]", "operator new" },
		{ "operator*", "Big::operator*(Big)", "Big::operator+(Big)" },
		{ "operator|", "operator|(A, A)", "main" },
		{ "operator|(A, A)", "operator|(A, A)", "operator&(A, A)" },
		{ "operator|(malloc|free)", "free", "main" },
		{ "operator|main", "main", "free" },
		{ "main$", "main", "App.lambda$main$0" },
		{ "Outer$Inner", "com.Outer$Inner.run", "com.Outer.run" },
		{ "libstdc++.so", "libstdc++.so.6", "libc.so.6" },
		/* These take for ever by backtracking. */
		{ "^([a-z]*_?)+$", "a_b", "a_name_of_many_words_that_ends_in_another_way()" },
		{ "^(.*)*(.+)+x.$", "axe", "x_is_first_in_this_rather_long_name_of_a_function" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (!matches(cases[i].pattern, cases[i].matched) ||
		    matches(cases[i].pattern, cases[i].passed_over))
			fail_msg("'%s' is misread", cases[i].pattern);
}

static void a_name_matches_itself_and_not_others(void **state)
{
	const char *names[] = {
		"add(char const*, char**)",
		"call(void (*)(int), int (&) [3])",
		"keep(std::unique_ptr<int []>) [clone .cold]",
		"name[abi:cxx11]()",
		"(anonymous namespace)::run()::{lambda(auto:1)#2}::operator()",
		"Flag::operator||(Flag const&)",
		"Cursor::operator++(int)",
		"main.(*F).Put",
		"slices.Grow[...]",
		"<[T] as alloc::slice::Concat>::concat::{{closure}}",
		"Tree$.$anonfun$add$",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		for (size_t j = 0; j < ARRAY_SIZE(names); j++)
			if (matches(names[i], names[j]) != (i == j))
				fail_msg("'%s' is wrong on '%s'", names[i], names[j]);
}

static void mistakes_are_refused(void **state)
{
	const char *mistakes[] = { "(",
				   "[",
				   "[a",
				   "a\\",
				   "*a",
				   "a|+",
				   "a{2,1}",
				   "[z-a]",
				   "[[:no:]]",
				   "\\1",
				   "((ab){999}c){999}" };

	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++) {
		struct error *error = pattern_create(mistakes[i], &(struct pattern *){ NULL });

		if (!error)
			fail_msg("'%s' is accepted", mistakes[i]);
		error_destroy(error);
	}
}

static void long_names_are_decided(void **state)
{
	char name[20000] = "";

	memset(name, 'a', 300);
	assert_true(matches("^.{0,300}$", name));
	name[300] = 'a';
	assert_false(matches("^.{0,300}$", name));
	memset(name, 'a', sizeof(name) - 1);
	assert_false(matches("(a|aa)+.+\\w+[bc]", name));
	assert_true(matches("(a|aa)+.+\\w+$", name));
}

static void reaching_a_limit_is_counted(void **state)
{
	const char *name = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!";
	struct pattern *pattern;

	assert_null(pattern_create("^(a|aa)+\\1$", &pattern));
	assert_true(pattern_matches(pattern, name, true));
	assert_false(pattern_matches(pattern, name, false));
	assert_true(pattern_matches(pattern, "aaa", false));
	assert_int_equal(pattern_take_undecided(pattern), 2);
	assert_int_equal(pattern_take_undecided(pattern), 0);
	pattern_destroy(pattern);
}

#define PICK(seed, choices) (choices)[random_below(seed, ARRAY_SIZE(choices))]

/* Anchors stay out of groups, where the C library gets them wrong when the group is repeated. */
static char *put_random_pattern(char *out, uint64_t *seed, int depth)
{
	static const char *const anchors[] = { "^", "$", "\\<", "\\>", "\\b", "\\`", "\\'" };
	static const char *const atoms[] = {
		"a",	 "b",	 "1",	  ".",	   "\\.",	   "]",	       "\\w",
		"\\W",	 "\\s",	 "[ab]",  "[^a]",  "[]a]",	   "[^]]",     "[a\\]",
		"[\\.]", "[a-]", "[.-a]", "[.a.]", "[[:digit:]b]", "[[.-.]a]", "[[=a=]]",
		"[[]"
	};
	static const char *const quantifiers[] = { "*", "+", "?", "{2}", "{,2}", "{1,}", "{1,2}" };

	for (uint64_t left = 1 + random_below(seed, 3); left--;) {
		if (!depth && !random_below(seed, 3))
			out = stpcpy(out, PICK(seed, anchors));
		if (depth < 2 && !random_below(seed, 5))
			out = stpcpy(put_random_pattern(stpcpy(out, "("), seed, depth + 1), ")");
		else
			out = stpcpy(out, PICK(seed, atoms));
		for (int count = 0; count < 2 && !random_below(seed, 3); count++)
			out = stpcpy(out, PICK(seed, quantifiers));
		if (left && !random_below(seed, 5))
			out = stpcpy(out, "|");
	}
	return depth || random_below(seed, 3) ? out : stpcpy(out, PICK(seed, anchors));
}

static void the_c_library_agrees(void **state)
{
	const char letters[] = { 'a', 'a', 'b', '1', ' ', '.', ']', '\\', '-', '\377' };
	uint64_t seed = 1;

	for (int round = 0; round < 3000; round++) {
		char text[1024];
		regex_t regex;

		put_random_pattern(text, &seed, 0);
		assert_int_equal(regcomp(&regex, text, REG_EXTENDED | REG_NOSUB), 0);
		for (int trial = 0; trial < 8; trial++) {
			char name[8] = "";

			for (int i = 0; i < trial; i++)
				name[i] = PICK(&seed, letters);
			if (matches(text, name) !=
			    (!regexec(&regex, name, 0, NULL, 0) || strstr(name, text)))
				fail_msg("'%s' is wrong on '%s'", text, name);
		}
		regfree(&regex);
	}
}

RUN_TESTS(TEST(patterns_mean_what_was_meant), TEST(a_name_matches_itself_and_not_others),
	  TEST(mistakes_are_refused), TEST(long_names_are_decided),
	  TEST(reaching_a_limit_is_counted), TEST(the_c_library_agrees))
