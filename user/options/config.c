#include "user/options/config.h"

#include "user/base/text.h"
#include "user/options/ini.h"
#include "user/options/setters.h"
#include "user/options/table.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#define MIN_TOKEN_BYTES 16
#define SEE_KEYS "docs/daemon.md lists the keys."

struct reader {
	struct config *config;
	struct ini ini;
	struct process_rule *rule; /* whose section this is; or NULL */
};

static const struct option *find_key(const struct option *table, const char *key)
{
	for (; table->name; table++)
		if (!strcmp(table->name, key) &&
		    (table->traits & (FOR_DAEMON | NOT_A_KEY)) == FOR_DAEMON)
			return table;
	return NULL;
}

static struct error *read_flag(const char *key, const char *value, bool *flag)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(value, words[i])) {
			*flag = i % 2;
			return NULL;
		}
	}
	return error_usage("Write yes or no.", "%s: '%s' is not yes or no", key, value);
}

static struct error *apply(struct options *options, const struct option *option, const char *value)
{
	if (option->set == set_flag)
		return read_flag(option->name, value, (bool *)((char *)options + option->field));
	return option->set(options, option, value);
}

/* A key that the command line overrides is checked all the same. */
static struct error *check_only(const struct option *option, const char *value)
{
	struct options unused;

	options_set_defaults(&unused, ACTION_DAEMON);

	struct error *error = apply(&unused, option, value) ?: options_settle(&unused, NULL);

	options_deinit(&unused);
	return error;
}

static struct error *read_daemon_key(struct config *config, const char *key, const char *value)
{
	const struct option *flag = find_key(option_table, key);
	const struct option *option = flag ?: find_key(key_table, key);

	if (!option)
		return error_usage(strcmp(key, "heap") ? SEE_KEYS : "Put it under a [rule NAME].",
				   "unknown key '%s'", key);
	if (flag && config->options.given & option_bit(flag))
		return check_only(option, value);
	return apply(&config->options, option, value) ?: options_settle(&config->options, NULL);
}

static struct error *read_rule_key(struct process_rule *rule, const char *key, const char *value)
{
	static const char *const choices[] = {
		[HEAP_IF_GROWING] = "auto", [HEAP_ALWAYS] = "always", [HEAP_NEVER] = "never", NULL
	};
	const struct option option = { .name = key };
	struct error *error = NULL;
	int choice;

	if (!strcmp(key, "comm")) {
		error = option_add_name(&option, value, &rule->match);
	} else if (!strcmp(key, "cgroup")) {
		match_add_cgroup(&rule->match, value);
	} else if (!strcmp(key, "heap")) {
		error = option_choose(&option, value, choices, &choice);
		rule->heap = choice;
		rule->has_heap = true;
	} else if (!strcmp(key, "fast")) {
		error = read_flag(key, value, &rule->fast);
		rule->has_fast = true;
	} else {
		error = error_usage(
			"A rule takes comm, cgroup, heap and fast; the rest go under [daemon].",
			"unknown key '%s' in a rule", key);
	}
	return error;
}

static struct error *end_section(struct reader *reader)
{
	const struct process_rule *rule = reader->rule;

	reader->rule = NULL;
	if (!rule || (match_is_given(&rule->match) && (rule->has_heap || rule->has_fast)))
		return NULL;
	reader->ini.line_number = rule->line;
	return error_usage("Give it comm or cgroup, and heap or fast.", "[%s] %s", rule->name,
			   match_is_given(&rule->match) ? "decides nothing" : "names no process");
}

static struct error *on_section(void *context, const char *heading)
{
	struct reader *reader = context;
	struct config *config = reader->config;
	struct error *error = end_section(reader);

	if (error || !strcasecmp(heading, "daemon"))
		return error;
	if (strncasecmp(heading, "rule", strlen("rule")) != 0 ||
	    isalpha((unsigned char)heading[strlen("rule")]))
		return error_usage("Write [daemon] or [rule NAME].", "unknown section [%s]",
				   heading);
	reader->rule = APPEND(config->rules, config->rule_count);
	*reader->rule = (struct process_rule){ .name = heading, .line = reader->ini.line_number };
	return NULL;
}

static struct error *on_key(void *context, const char *key, const char *value)
{
	struct reader *reader = context;

	if (!*value)
		return error_usage("Give one, or take the line out.", "%s has no value", key);
	return reader->rule ? read_rule_key(reader->rule, key, value)
			    : read_daemon_key(reader->config, key, value);
}

static struct error *read_text(struct config *config)
{
	struct reader reader = { config,
				 .ini = { config->text, on_section, on_key, .context = &reader } };
	struct error *error = ini_read(&reader.ini) ?: end_section(&reader);

	if (!error)
		return NULL;

	/* The setters speak of flags. */
	SCOPED char *cause = error->cause;

	error->cause = xasprintf("%s:%u: %s", config->path, reader.ini.line_number,
				 cause + (starts_with(cause, "--") ? 2 : 0));
	return error;
}

static struct error *read_file(struct config *config)
{
	config->path = config->options.daemon.config ?: USUAL_CONFIG;

	struct error *error = text_file_read(config->path, &config->text);

	if (!error || error->number != ENOENT || config->options.daemon.config)
		return error ?: read_text(config);
	error_destroy(error);
	config->path = NULL;
	return NULL;
}

static struct error *read_token(struct config *config)
{
	const char *path = config->options.daemon.token_file;
	SCOPED char *text = NULL;
	struct error *error = path ? text_file_read(path, &text) : NULL;

	if (error || !path)
		return error;

	const char *token = text_unwrap(text);
	size_t length = 0;

	while (isgraph((unsigned char)token[length]))
		length++;
	if (token[length] || length < MIN_TOKEN_BYTES || length > MAX_TOKEN_BYTES)
		return error_usage(
			"Make one with `head -c 24 /dev/urandom | base64`.",
			"%s does not hold a token: one word of %d to %d ASCII characters", path,
			MIN_TOKEN_BYTES, MAX_TOKEN_BYTES);
	memcpy(config->token, token, length + 1);
	return NULL;
}

static struct error *finish(struct config *config, struct error *error, struct config **out)
{
	struct process_match *match = &config->options.match;

	match->all = !match->name_count && !match->cgroup_count;
	if (error)
		config_destroy(config);
	else
		*out = config;
	return error;
}

struct error *config_load(char **words, struct config **out)
{
	struct config *config = NEW(struct config);

	return finish(config,
		      options_parse(&config->options, countargv(words), words) ?: read_file(config) ?:
		      read_token(config) ?: config_check_exposure(config, &config->options.daemon.address),
		      out);
}

struct error *config_parse(char **words, char *text, struct config **out)
{
	struct config *config = NEW(struct config);

	config->path = USUAL_CONFIG;
	config->text = text;
	return finish(config,
		      options_parse(&config->options, countargv(words), words) ?: read_text(config),
		      out);
}

void config_destroy(struct config *config)
{
	if (!config)
		return;
	for (size_t i = 0; i < config->rule_count; i++)
		match_deinit(&config->rules[i].match);
	options_deinit(&config->options);
	free(config->rules);
	free(config->text);
	free(config);
}

struct error *config_check_exposure(const struct config *config, const struct address *address)
{
	if (*config->token || !address_is_exposed(address))
		return NULL;

	SCOPED char *where = address_format(address);

	return error_usage("Set token-file in the configuration, or listen on 127.0.0.1.",
			   "other machines can reach %s, so it needs a token", where);
}

static bool lists_differ(char *const *left, size_t left_count, char *const *right,
			 size_t right_count)
{
	for (size_t i = 0; i < MIN(left_count, right_count); i++)
		if (strcmp(left[i], right[i]) != 0)
			return true;
	return left_count != right_count;
}

/* Values are compared, not their spellings. These are the keys that the tracer, the store and the
 * listener take when they are made. */
char *config_restart_keys(const struct config *running, const struct config *config)
{
	const struct options *old = &running->options, *new = &config->options;
	SCOPED char *old_address = address_format(&old->daemon.address);
	SCOPED char *new_address = address_format(&new->daemon.address);
	const struct {
		const char *key;
		bool differs;
	} fixed[] = {
		{ "comm", lists_differ(old->match.names, old->match.name_count, new->match.names,
				       new->match.name_count) },
		{ "cgroup", lists_differ(old->match.cgroups, old->match.cgroup_count,
					 new->match.cgroups, new->match.cgroup_count) },
		{ "max-memory", old->max_memory != new->max_memory },
		{ "state-dir",
		  strcmp(old->daemon.state_directory, new->daemon.state_directory) != 0 },
		{ "listen", strcmp(old_address, new_address) != 0 },
		{ "unwind", old->frame_pointers != new->frame_pointers },
		{ "debug-dir", lists_differ(old->debug_directories, old->debug_directory_count,
					    new->debug_directories, new->debug_directory_count) },
		{ "debuginfod", old->debuginfod != new->debuginfod },
		{ "verbose", old->verbose != new->verbose },
	};
	char *keys = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		if (fixed[i].differs)
			keys = reconcat(keys, keys ?: "", keys ? ", " : "", fixed[i].key, NULL);
	return keys;
}

const struct process_rule *config_rule_for(const struct config *config, pid_t pid)
{
	for (size_t i = 0; i < config->rule_count; i++)
		if (match_has(&config->rules[i].match, pid))
			return &config->rules[i];
	return NULL;
}
