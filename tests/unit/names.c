/* Names from a target, on their way to a report. */
#include "unit.h"

#include "user/base/text.h"
#include "user/binary/demangle.h"
#include "user/report/shorten.h"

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
		{ "\xe2\x80\xae\xe2\x80\xac", "\\xe2\\x80\\xae\\xe2\\x80\\xac" },
		{ "\xe2\x81\xa6\xe2\x81\xa9", "\\xe2\\x81\\xa6\\xe2\\x81\\xa9" },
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

RUN_TESTS(TEST(foreign_text_is_made_safe), TEST(names_demangle), TEST(a_name_that_doubles_is_cut),
	  TEST(names_shorten))
