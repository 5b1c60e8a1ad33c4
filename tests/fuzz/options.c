/* The command line; zeros part the words. */
#include "fuzz.h"

#include "user/options/options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED char *text = as_text(data, size);
	SCOPED char **words = NULL;
	size_t count = 0;
	struct options options;

	*APPEND(words, count) = "allocbpf";
	for (char *word = text; word < text + size; word += strlen(word) + 1)
		*APPEND(words, count) = word;
	*APPEND(words, count) = NULL;

	struct error *error = options_parse(&options, (int)count - 1, words);

	if (error)
		require(error->wrong_usage && *error->cause && *error->remedy);
	else if (options.action == ACTION_TRACE)
		require(options.max_memory >= MIN_MEMORY &&
			!options.pid_count + !options.command + !match_is_given(&options.match) ==
				2);
	error_destroy(error);
	options_deinit(&options);
	return 0;
}
