/* The daemon's configuration, as people write and save it. */
#include "unit.h"

#include "user/base/clock.h"
#include "user/base/files.h"
#include "user/base/text.h"
#include "user/options/config.h"

#include <sys/mman.h>

#define WORDS(...) ((char *[]){ "allocbpf", "daemon", __VA_ARGS__ })
#define BYTES(text)                    \
	{                              \
		text, sizeof(text) - 1 \
	}

struct bytes {
	const char *start;
	size_t length;
};

static int file_of(struct bytes bytes)
{
	int fd = memfd_create("config", MFD_CLOEXEC);

	assert_int_equal(write(fd, bytes.start, bytes.length), bytes.length);
	return fd;
}

static struct error *load(struct bytes bytes, struct config **config)
{
	SCOPED_FD int fd = file_of(bytes);
	struct fd_path path = path_of_fd(fd);

	return config_load(WORDS("--config", path.text, NULL), config);
}

static struct config *parse(char **words, const char *text)
{
	struct config *config;

	assert_null(config_parse(words, xstrdup(text), &config));
	return config;
}

static void files_read_the_same_however_they_are_saved(void **unused)
{
	static const struct bytes files[] = {
		BYTES("[daemon]\nkeep-size = 3M\n[rule a]\ncomm = my #1\\\nheap = never\n"),
		BYTES("\xef\xbb\xbf[daemon]\r\nkeep-size=3M\r\n\r\n[rule a]\r\ncomm='my "
		      "#1\\'\r\nheap=never"),
		BYTES("keep-size: 3 MiB\r[rule]\rcomm: \"my #1\\\" ; why\rheap: never\r"),
		BYTES("  [ DAEMON ] # x\n\tKeep_Size\t=\t3m  # y\n [Rule \"a\"]\n  COMM = \"my "
		      "#1\\\"\n  Heap = NEVER \n"),
		BYTES("'keep-size' = \"3M\"\r\r\n['rule']\n# \u201cwhy\u201d \xe9\ncomm='my "
		      "#1\\'#\n"
		      "heap='never'"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		struct config *config;

		assert_null(load(files[i], &config));
		assert_int_equal(config->options.daemon.keep_size, 3 * MIB);
		assert_int_equal(config->rule_count, 1);
		assert_string_equal(*config->rules->match.names, i ? "my #1\\" : "my");
		assert_int_equal(config->rules->heap, HEAP_NEVER);
		config_destroy(config);
	}
}

static void no_line_is_cut_or_joined_to_another(void **unused)
{
	SCOPED char *path = xasprintf("/%03000d", 7), *heading = xasprintf("rule %0300d", 7);
	SCOPED char *text =
		xasprintf("# %s top = 1\ntop = 2\n  state-dir = %s\n"
			  "[%s]\ncomm=#a;b\nheap = never\n[%s]\ncomm = '\u00a0'\nfast = yes",
			  path, path, heading, heading);
	struct config *config = parse(WORDS(NULL), text);

	assert_int_equal(config->options.top, 2);
	assert_string_equal(config->options.daemon.state_directory, path);
	assert_int_equal(config->rule_count, 2);
	assert_string_equal(config->rules[0].name, heading);
	assert_string_equal(*config->rules[0].match.names, "#a;b");
	assert_string_equal(*config->rules[1].match.names, "\u00a0");
	config_destroy(config);
}

static void utf16_is_read_and_other_bytes_are_refused(void **unused)
{
	static const struct bytes files[] = { BYTES("\xff\xfet\0o\0p\0=\0009\0\r\0\n\0"),
					      BYTES("\xfe\xff\0t\0o\0p\0=\0009") };
	struct config *config;

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		assert_null(load(files[i], &config));
		assert_int_equal(config->options.top, 9);
		config_destroy(config);
	}

	struct error *error = load((struct bytes)BYTES("top=9\n\0top=1"), &config);

	assert_non_null(strstr(error->cause, "is not text"));
	assert_true(error->wrong_usage);
	error_destroy(error);
}

static void a_mistake_is_named_with_its_line(void **unused)
{
	static const char *const cases[][2] = {
		{ "\r\n# x\r\ntpo = 3", "3: unknown key 'tpo'" },
		{ "\r\rtop = many", "3: top: 'many' is not a whole number" },
		{ "interval", "1: 'interval' has no value" },
		{ "state-dir = # none", "1: state-dir has no value" },
		{ "state-dir = \"/a", "1: a quote is left open" },
		{ "comm = 'a' 'b'", "1: ''b'' follows the closing quote" },
		{ "fast = perhaps", "1: fast: 'perhaps' is not yes or no" },
		{ "top = 1\nmax-memory = 1M", "2: max-memory of 1.0 MiB is too small" },
		{ "keep-size = 256", "1: keep-size: '256' is not large enough" },
		{ "watch-interval = 0", "1: watch-interval: '0' is not long enough" },
		{ "keep-age = 14", "1: keep-age: '14' is not long enough" },
		{ "keep-age = 6M", "1: keep-age: '6M' is not long enough" },
		{ "[rule a]\ncomm = x, y", "2: comm: 'x, y' is not one name" },
		{ "listen = 9464", "1: listen: '9464' is not an address" },
		{ "format = pprof", "1: format pprof is not for a log" },
		{ "config = other.ini", "1: unknown key 'config'" },
		{ "pid = 1", "1: unknown key 'pid'" },
		{ "top = 1\n  2", "2: '2' has no value" },
		{ "top # = 1", "1: 'top' has no value" },
		{ "comm = \u201cshopd\u201d",
		  "1: '\u201cshopd\u201d' has an invisible character, or" },
		{ "state-dir = /a\u00a0", "1: '/a\u00a0' has an invisible" },
		{ "comm\ufeff = a", "1: 'comm\ufeff' has an invisible" },
		{ "top = 1\r\r\n\ufeff# joined\r\r\n\ufeff[demon]", "3: unknown section [demon]" },
		{ "comm = a\x1a", "1: 'a\x1a' has an invisible" },
		{ "[daemon] top = 1", "1: '[daemon] top = 1' is not a section's heading" },
		{ "[rule a]\n[daemon]", "1: [rule a] names no process" },
		{ "[demon]", "1: unknown section [demon]" },
		{ "[daemon", "1: '[daemon' is not a section's heading" },
		{ "\n[rule a]\nheap = never\n[daemon]", "2: [rule a] names no process" },
		{ "[rule a]\ncomm = x\n\n", "1: [rule a] decides nothing" },
		{ "[rule a]\ncomm = x\ntop = 1", "3: unknown key 'top' in a rule" },
		{ "[rule a]\ncomm = x\nheap = yes", "3: heap: 'yes' is not one of its choices" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct config *config;
		struct error *error =
			config_parse(WORDS("--top=1", NULL), xstrdup(cases[i][0]), &config);

		assert_non_null(error);
		if (!starts_with(error->cause + strlen(USUAL_CONFIG ":"), cases[i][1]))
			fail_msg("%s", error->cause);
		assert_true(error->wrong_usage && *error->remedy);
		error_destroy(error);
	}
}

static void the_command_line_wins(void **unused)
{
	struct config *config = parse(WORDS("--comm", "a", "-i", "1m", "--fast", NULL),
				      "comm = b\ninterval = 2m\nfast = no\ntop = 8\ntop = 9");
	const struct options *options = &config->options;

	assert_true(options->match.name_count == 1 && !options->match.all);
	assert_string_equal(*options->match.names, "a");
	assert_int_equal(options->interval, 60 * SECOND);
	assert_true(options->fast && !options->sample_bytes);
	assert_int_equal(options->top, 9);
	config_destroy(config);
}

static void the_sample_holds_the_defaults(void **unused)
{
	struct config *bare = parse(WORDS(NULL), ""), *sample;

	assert_null(config_load(WORDS("--config", "packaging/daemon.ini", NULL), &sample));

	const struct options *left = &bare->options, *right = &sample->options;
	size_t numbers = offsetof(struct daemon_options, max_series);

	assert_memory_equal((const char *)&left->daemon + numbers,
			    (const char *)&right->daemon + numbers, sizeof(left->daemon) - numbers);
	assert_string_equal(left->daemon.state_directory, right->daemon.state_directory);
	assert_string_equal(left->daemon.address.local.sun_path,
			    right->daemon.address.local.sun_path);
	assert_true(left->max_overhead == right->max_overhead && left->fast == right->fast);
	assert_true(left->interval == right->interval && left->top == right->top);
	assert_true(left->max_memory == right->max_memory && right->match.all &&
		    !sample->rule_count);
	config_destroy(bare);
	config_destroy(sample);
}

static void only_a_real_change_needs_a_restart(void **unused)
{
	struct config *running =
		parse(WORDS(NULL), "max-memory = 64M\nlisten = localhost:1\ncomm = a");
	struct config *same =
		parse(WORDS(NULL), "max-memory = 64 MiB\nlisten = 127.0.0.1:1\ncomm = a\n"
				   "state-dir = /var/lib/allocbpf\nverbose = no\ntop = 1");
	struct config *other =
		parse(WORDS(NULL), "listen = localhost:2\ncomm = a\ncomm = b\nunwind = fp");
	SCOPED char *keys = config_restart_keys(running, other);

	assert_null(config_restart_keys(running, same));
	assert_string_equal(keys, "comm, max-memory, listen, unwind");
	config_destroy(running);
	config_destroy(same);
	config_destroy(other);
}

static void only_loopback_goes_without_a_token(void **unused)
{
	static const char *const near[] = { "127.0.0.1:1", "127.9.9.9:1", "LocalHost:1",
					    "[::1]:1",	   "unix:/a:1",	  "none" };
	static const char *const far[] = { ":1", "0.0.0.0:1", "[::]:1", "192.0.2.1:1",
					   "[2001:db8::1]:1" };
	static const char *const wrong[] = { "",     "unix:",	 "::1:1",	    "[:1",
					     "[]:1", "a.test:1", "127.0.0.1:65536", "127.1:1" };
	struct address address;

	for (size_t i = 0; i < ARRAY_SIZE(near); i++)
		assert_true(address_parse(near[i], &address) && !address_is_exposed(&address));
	for (size_t i = 0; i < ARRAY_SIZE(far); i++)
		assert_true(address_parse(far[i], &address) && address_is_exposed(&address));
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_false(address_parse(wrong[i], &address));
}

static void a_token_is_one_long_word(void **unused)
{
	static const struct bytes tokens[] = {
		BYTES("0123456789abcdef"),
		BYTES("\xef\xbb\xbf \"0123456789abcdef\"\r\n\r\n"),
		BYTES(""),
		BYTES("short\n"),
		BYTES("0123456789abcdef\nand a second line"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(tokens); i++) {
		SCOPED_FD int fd = file_of(tokens[i]);
		SCOPED char *text = xasprintf("listen = :1\ntoken-file = %s", path_of_fd(fd).text);
		struct config *config = NULL;
		struct error *error = load((struct bytes){ text, strlen(text) }, &config);

		if (i < 2)
			assert_string_equal(config->token, "0123456789abcdef");
		else
			assert_non_null(strstr(error->cause, "does not hold a token"));
		error_destroy(error);
		config_destroy(config);
	}
}

RUN_TESTS(TEST(files_read_the_same_however_they_are_saved),
	  TEST(no_line_is_cut_or_joined_to_another),
	  TEST(utf16_is_read_and_other_bytes_are_refused), TEST(a_mistake_is_named_with_its_line),
	  TEST(the_command_line_wins), TEST(the_sample_holds_the_defaults),
	  TEST(only_a_real_change_needs_a_restart), TEST(only_loopback_goes_without_a_token),
	  TEST(a_token_is_one_long_word))
