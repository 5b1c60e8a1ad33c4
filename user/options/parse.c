/* The command line. getopt_long would take abbreviations, which each new option could break. */
#include "user/options/table.h"

#include "user/base/clock.h"
#include "user/base/units.h"

#include <string.h>

#define SEE_HELP "See allocbpf --help."

/* Above this, a number that is also a pid is more likely that than an interval. */
#define LONGEST_PLAUSIBLE_INTERVAL 300

struct parser {
	struct options *options;
	char **next; /* ends with NULL */
	size_t positional_count;
	const struct option *of_heap; /* the last such that was given */
};

static const struct option *find_option(const char *name, size_t length, char letter)
{
	for (const struct option *option = option_table; option->name; option++)
		if (name ? strlen(option->name) == length && !strncmp(option->name, name, length)
			 : option->letter == letter)
			return option;
	return NULL;
}

static struct error *refuse_if_misplaced(const struct option *option, enum action action)
{
	if (option->traits & 1 << action)
		return NULL;
	if (action == ACTION_DAEMON)
		return error_usage("Leave it out; docs/daemon.md lists what the daemon takes.",
				   "--%s is not for the daemon", option->name);
	if (action == ACTION_CHECK || action == ACTION_RESTORE)
		return error_usage("Leave it out, and name a process with -p PID.",
				   "--%s is not for %s", option->name, action_words[action]);
	if (!(option->traits & (FOR_TRACE | FOR_REPORT)))
		return error_usage("Leave it out, or run allocbpf daemon.",
				   "--%s is for the daemon", option->name);
	if (action == ACTION_REPORT)
		return error_usage("Give it when the profile is recorded.",
				   "--%s is for tracing, and cannot change a saved profile",
				   option->name);
	return error_usage("Save profiles with -w FILE.allocbpf, then run allocbpf report.",
			   "--%s is for a saved profile", option->name);
}

/* ATTACHED is the value if it was in the same word, or NULL. */
static struct error *apply(struct parser *parser, const struct option *option, const char *attached)
{
	struct error *error = refuse_if_misplaced(option, parser->options->action);
	uint64_t size;

	if (error)
		return error;
	parser->options->given |= option_bit(option);
	if (option->traits & OF_HEAP)
		parser->of_heap = option;
	if (option->traits & VALUE_OPTIONAL && !attached && *parser->next &&
	    parse_size(*parser->next, &size))
		return error_remedy(
			error_usage("", "'%s' after --%s could be its value or an interval",
				    *parser->next, option->name),
			"Write --%s=%s, or -i %s.", option->name, *parser->next, *parser->next);
	if (option->traits & VALUE_OPTIONAL)
		return option->set(parser->options, option, attached);
	if (!option->value && attached)
		return error_usage(SEE_HELP, "--%s takes no value", option->name);
	if (option->value && !attached && !*parser->next)
		return error_remedy(error_usage("", "--%s needs a value", option->name),
				    "Write --%s %s.", option->name, option->value);
	return option->set(parser->options, option,
			   option->value && !attached ? *parser->next++ : attached);
}

static struct error *parse_long(struct parser *parser, const char *word)
{
	size_t length = strcspn(word, "=");
	const struct option *option = find_option(word, length, 0);

	if (option)
		return apply(parser, option, word[length] ? word + length + 1 : NULL);

	struct error *error = error_usage(SEE_HELP, "unknown option --%.*s", (int)length, word);

	for (option = option_table; length && option->name; option++)
		if (option->help && !strncmp(option->name, word, length))
			return error_remedy(error, "Write it in full: --%s.", option->name);
	return error;
}

static struct error *parse_letters(struct parser *parser, const char *letters)
{
	for (; *letters; letters++) {
		const struct option *option = find_option(NULL, 0, *letters);

		if (!option)
			return error_usage(SEE_HELP, "unknown option -%c", *letters);

		const char *rest = letters + 1 + (letters[1] == '=');
		struct error *error =
			apply(parser, option, option->value && letters[1] ? rest : NULL);

		if (error || option->value)
			return error;
	}
	return NULL;
}

static struct error *refuse_if_pid(const struct options *options, const char *word)
{
	uint64_t number;

	if (!parse_count(word, &number) || number <= LONGEST_PLAUSIBLE_INTERVAL)
		return NULL;

	SCOPED char *directory = xasprintf("/proc/%s", word);

	if (access(directory, F_OK))
		return NULL;

	struct error *error = error_usage("", "%s is a running process, not an interval", word);

	if (!options->pid_count)
		return error_remedy(error, "Write -p %s.", word);
	return error_remedy(error,
			    "Write -p %d,%s or -p \"$(pidof NAME)\"; for an interval, -i %s.",
			    options->pids[options->pid_count - 1], word, word);
}

static struct error *parse_positional(struct parser *parser, const char *word)
{
	struct options *options = parser->options;

	if (options->action == ACTION_DAEMON)
		return error_usage("Name a configuration with --config FILE.",
				   "unexpected argument '%s'", word);
	if (options->action == ACTION_CHECK || options->action == ACTION_RESTORE)
		return error_remedy(error_usage("", "unexpected argument '%s'", word),
				    "Write allocbpf %s -p PID.", action_words[options->action]);
	if (options->action == ACTION_REPORT && !options->profile) {
		options->profile = word;
		return NULL;
	}
	if (options->action == ACTION_REPORT)
		return error_usage("To compare two, write allocbpf report --diff BASE FILE.",
				   "report reads one profile, and '%s' is a second", word);
	switch (parser->positional_count++) {
	case 0:
		if (parse_time(word, SECOND, &options->interval))
			return refuse_if_pid(options, word);
		return error_usage("Put a command after --, or name a process with -p PID; an "
				   "interval is like 5 or 500ms.",
				   "'%s' is not an option or an interval", word);
	case 1:
		if (parse_count(word, &options->report_count) && options->report_count)
			return NULL;
		return error_usage("Write INTERVAL COUNT, like 5 3.",
				   "'%s' is not a count of reports", word);
	default:
		return error_usage(SEE_HELP, "unexpected argument '%s'", word);
	}
}

static struct error *take_command(struct parser *parser)
{
	if (parser->options->action != ACTION_TRACE)
		return *parser->next ? parse_positional(parser, *parser->next++) : NULL;
	if (!*parser->next)
		return error_usage("Write allocbpf -- COMMAND [ARG...].",
				   "there is no command after --");
	freeargv(parser->options->command);
	parser->options->command = dupargv(parser->next);
	parser->next += countargv(parser->next);
	return NULL;
}

struct error *options_parse(struct options *options, int argc, char **argv)
{
	struct parser parser = { .options = options, .next = argv + (argc > 0) };
	enum action chosen = ACTION_TRACE;
	struct error *error = NULL;

	for (enum action action = ACTION_REPORT; action < ACTION_HELP; action++)
		if (*parser.next && !strcmp(*parser.next, action_words[action]))
			chosen = action;
	options_set_defaults(options, chosen);
	options->words = argv;
	parser.next += options->action != ACTION_TRACE;
	while (!error && *parser.next && options->action < ACTION_HELP) {
		const char *word = *parser.next++;

		if (!strcmp(word, "--"))
			error = take_command(&parser);
		else if (word[0] != '-' || !word[1])
			error = parse_positional(&parser, word);
		else if (word[1] == '-')
			error = parse_long(&parser, word + 2);
		else
			error = parse_letters(&parser, word + 1);
	}
	return error || options->action >= ACTION_HELP ? error
						       : options_settle(options, parser.of_heap);
}

void options_deinit(struct options *options)
{
	free(options->pids);
	match_deinit(&options->match);
	criteria_deinit(&options->criteria);
	free(options->files);
	freeargv(options->command);
	for (size_t i = 0; i < options->debug_directory_count; i++)
		free(options->debug_directories[i]);
	free(options->debug_directories);
	free(options->daemon.hosts);
}
