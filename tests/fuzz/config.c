/* The daemon's configuration, and the headers that decide whether a request is answered. */
#include "fuzz.h"

#include "user/base/text.h"
#include "user/daemon/access.h"

#define TOKEN "\x7f a token that no input holds"

static void try_as_headers(const char *text)
{
	const struct config config = { .token = TOKEN };
	char own_name[256] = "";

	gethostname(own_name, sizeof(own_name) - 1);
	require(!access_allows_credentials(&config, text) || strstr(text, TOKEN));
	require(!access_allows_host(&config, text) || strchr("0123456789[lL", *text) ||
		!strncasecmp(text, own_name, strlen(own_name)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *words[] = { "allocbpf", "daemon", "--top=7", NULL };
	SCOPED char *text = as_text(data, size);
	struct config *config = NULL;
	struct error *error = config_parse(words, xstrdup(text), &config);

	if (error) {
		require(starts_with(error->cause, USUAL_CONFIG ":") && *error->remedy);
	} else {
		const struct options *options = &config->options;

		require(options->top == 7 && options->max_memory >= MIN_MEMORY);
		require(options->daemon.watch_interval && options->daemon.growth_period);
		require(!config_restart_keys(config, config));
		for (size_t i = 0; i < config->rule_count; i++)
			require(match_is_given(&config->rules[i].match));
	}
	error_destroy(error);
	config_destroy(config);
	try_as_headers(text);
	return 0;
}
