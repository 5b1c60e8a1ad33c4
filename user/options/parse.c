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
};

static const struct option *find_option(const char *name, size_t length, char letter)
{
	for (const struct option *option = option_table; option->name; option++)
		if (name ? strlen(option->name) == length && !strncmp(option->name, name, length)
			 : option->letter == letter)
			return option;
	return NULL;
}

/* ATTACHED is the value if it was in the same word, or NULL. */
static struct error *apply(struct parser *parser, const struct option *option, const char *attached)
{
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
	if (!*parser->next)
		return error_usage("Write allocbpf -- COMMAND [ARG...].",
				   "there is no command after --");
	freeargv(parser->options->command);
	parser->options->command = dupargv(parser->next);
	parser->next += countargv(parser->next);
	return NULL;
}

static struct error *check_together(struct options *options)
{
	if (options->action == ACTION_CHECK)
		return options->command ? error_usage("Write allocbpf check -p PID.",
						      "check runs no command")
					: NULL;
	if (!options->pid_count && !options->command)
		options->action = ACTION_SHORT_USAGE;
	if (options->pid_count && options->command)
		return error_usage("Give one or the other.", "both -p and a command were given");
	if (options->user && !options->command)
		return error_usage("Leave it out, or give a command after --.",
				   "--user is for a command that allocbpf starts");
	if (options->min_size > options->max_size)
		return error_usage("Swap -z and -Z.", "--min-size is above --max-size");
	if (options->report_count && !options->interval)
		return error_usage("Give an interval above 0, or use -d.",
				   "a count of reports needs an interval");
	if (options->max_memory < MIN_MEMORY)
		return error_remedy(error_usage("", "--max-memory of %s is too small to work in",
						format_size(options->max_memory).text),
				    "Give at least %uM.", (unsigned)(MIN_MEMORY / MIB));
	if (!options->views[VIEW_HEAP] &&
	    (options->min_age || options->min_size || options->max_size != UINT64_MAX ||
	     options->sample_rate > 1 || options->show_allocs || options->trace ||
	     options->object || options->symbols_prefix))
		return error_usage("Leave them out, or trace the heap too.",
				   "-a, -o, -O, -s, -S, -t, -z and -Z are about the heap, which "
				   "--view pages leaves out");
	return NULL;
}

struct error *options_parse(struct options *options, int argc, char **argv)
{
	struct parser parser = { .options = options, .next = argv + (argc > 0) };
	struct error *error = NULL;

	options_set_defaults(options);
	if (*parser.next && !strcmp(*parser.next, "check")) {
		options->action = ACTION_CHECK;
		parser.next++;
	}
	while (!error && *parser.next && options->action <= ACTION_CHECK) {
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
	return error || options->action > ACTION_CHECK ? error : check_together(options);
}

void options_deinit(struct options *options)
{
	free(options->pids);
	regex_destroy(options->thread);
	freeargv(options->command);
	for (size_t i = 0; i < options->debug_directory_count; i++)
		free(options->debug_directories[i]);
	free(options->debug_directories);
}
