#include "user/options/table.h"

#include "user/base/clock.h"
#include "user/base/units.h"

#include <limits.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_SAMPLE_RATE 1000000

#define FIELD(name) offsetof(struct options, name)

static void *field_of(struct options *options, const struct option *option)
{
	return (char *)options + option->field;
}

static struct error *refuse(const struct option *option, const char *value, const char *what,
			    const char *remedy)
{
	return error_usage(remedy, "--%s: '%s' is not %s", option->name, value, what);
}

static struct error *set_flag(struct options *options, const struct option *option,
			      const char *value)
{
	*(bool *)field_of(options, option) = true;
	return NULL;
}

static struct error *set_size(struct options *options, const struct option *option,
			      const char *value)
{
	if (parse_size(value, field_of(options, option)))
		return NULL;
	return refuse(option, value, "a size", "Write it like 4096, 64K, 256M or 1.5G.");
}

static struct error *set_time_in(uint64_t bare_unit, struct options *options,
				 const struct option *option, const char *value)
{
	if (parse_time(value, bare_unit, field_of(options, option)))
		return NULL;
	return refuse(option, value, "a time", "Write it like 500ms, 5s, 2m or 1h.");
}

static struct error *set_time(struct options *options, const struct option *option,
			      const char *value)
{
	return set_time_in(SECOND, options, option, value);
}

static struct error *set_age(struct options *options, const struct option *option,
			     const char *value)
{
	return set_time_in(MILLISECOND, options, option, value);
}

static struct error *set_duration(struct options *options, const struct option *option,
				  const char *value)
{
	struct error *error = set_time(options, option, value);

	if (error || options->duration)
		return error;
	return refuse(option, value, "long enough", "Leave it out to trace until interrupted.");
}

static struct error *set_count(struct options *options, const struct option *option,
			       const char *value)
{
	if (parse_count(value, field_of(options, option)))
		return NULL;
	return refuse(option, value, "a whole number", "Write it like 10.");
}

static struct error *add_pids(struct options *options, const struct option *option,
			      const char *value)
{
	const char *separators = ", \t\r\n", *remedy = "Find the pid with `pgrep -a NAME`.";
	SCOPED char *copy = xstrdup(value);
	char *rest;

	if (!value[strspn(value, separators)])
		return error_usage(remedy, "--%s was given no pid", option->name);
	for (char *word = strtok_r(copy, separators, &rest); word;
	     word = strtok_r(NULL, separators, &rest)) {
		uint64_t pid;

		if (!parse_count(word, &pid) || !pid || pid > INT_MAX)
			return refuse(option, word, "a pid", remedy);
		*APPEND(options->pids, options->pid_count) = (pid_t)pid;
	}
	return NULL;
}

/* CHOICES ends with NULL. */
static struct error *choose(const struct option *option, const char *value,
			    const char *const *choices, int *choice)
{
	char *list = xstrdup(*choices);

	for (*choice = 0; choices[*choice] && strcasecmp(choices[*choice], value) != 0; ++*choice)
		if (choices[*choice + 1])
			list = reconcat(list, list, choices[*choice + 2] ? ", " : " or ",
					choices[*choice + 1], NULL);

	SCOPED char *all = list;

	if (choices[*choice])
		return NULL;
	*choice = 0;
	return error_remedy(refuse(option, value, "one of its choices", ""), "Choose %s.", all);
}

static struct error *set_sort(struct options *options, const struct option *option,
			      const char *value)
{
	static const char *const names[] = { "live", "size", "count", "total", NULL };
	static const enum sort_key keys[] = { SORT_LIVE, SORT_LIVE, SORT_COUNT, SORT_TOTAL };
	int choice;
	struct error *error = choose(option, value, names, &choice);

	options->sort = keys[choice];
	return error;
}

static struct error *set_format(struct options *options, const struct option *option,
				const char *value)
{
	const char *names[FORMAT_COUNT + 1] = { NULL };
	int choice;

	for (size_t i = 0; i < FORMAT_COUNT; i++)
		names[i] = formats[i].name;

	struct error *error = choose(option, value, names, &choice);

	options->format = &formats[choice];
	return error;
}

static struct error *set_view(struct options *options, const struct option *option,
			      const char *value)
{
	static const char *const names[] = { [VIEW_HEAP] = "heap", [VIEW_PAGES] = "pages", NULL };
	int choice;
	struct error *error = choose(option, value, names, &choice);

	for (int view = 0; view < VIEW_COUNT; view++)
		options->views[view] = view == choice;
	return error;
}

static struct error *set_unwind(struct options *options, const struct option *option,
				const char *value)
{
	static const char *const names[] = { "auto", "fp", NULL };
	int choice;
	struct error *error = choose(option, value, names, &choice);

	options->frame_pointers = choice;
	return error;
}

static struct error *set_action(struct options *options, const struct option *option,
				const char *value)
{
	options->action = option->field;
	return NULL;
}

static struct error *set_text(struct options *options, const struct option *option,
			      const char *value)
{
	*(const char **)field_of(options, option) = value;
	return *value ? NULL
		      : error_usage("Give one, or leave the option out.", "--%s needs a value",
				    option->name);
}

static struct error *set_command(struct options *options, const struct option *option,
				 const char *value)
{
	freeargv(options->command);
	options->command = split_words(value);
	if (options->command && *options->command)
		return NULL;
	return refuse(option, value, "a command", "Check its quotes, or write it after --.");
}

static struct error *set_sample_rate(struct options *options, const struct option *option,
				     const char *value)
{
	if (parse_count(value, &options->sample_rate) && options->sample_rate &&
	    options->sample_rate <= MAX_SAMPLE_RATE)
		return NULL;
	return refuse(option, value, "a rate", "Give a whole number from 1 to 1000000.");
}

static struct error *add_debug_directory(struct options *options, const struct option *option,
					 const char *value)
{
	char *path = realpath(value, NULL);
	struct stat status;

	if (!path || stat(path, &status) || !S_ISDIR(status.st_mode)) {
		free(path);
		return refuse(option, value, "a directory",
			      "Name the directory that holds the debug files.");
	}
	*APPEND(options->debug_directories, options->debug_directory_count) = path;
	return NULL;
}

void regex_destroy(regex_t *regex)
{
	if (regex)
		regfree(regex);
	free(regex);
}

static struct error *set_regex(struct options *options, const struct option *option,
			       const char *value)
{
	regex_t **field = field_of(options, option), compiled;
	int problem = regcomp(&compiled, value, REG_EXTENDED | REG_NOSUB);
	char why[128];

	if (problem) {
		regerror(problem, &compiled, why, sizeof(why));
		return error_remedy(refuse(option, value, "a regular expression", ""),
				    "%s; write it as for grep -E.", why);
	}
	regex_destroy(*field);
	*field = xmemdup(&compiled, sizeof(compiled), sizeof(compiled));
	return NULL;
}

static struct error *always_so(struct options *options, const struct option *option,
			       const char *value)
{
	return NULL;
}

static struct error *refuse_kernel_memory(struct options *options, const struct option *option,
					  const char *value)
{
	return error_usage("Use bcc's memleak for that.",
			   "--%s is about kernel memory, which allocbpf does not trace",
			   option->name);
}

static struct error *refuse_ebpf(struct options *options, const struct option *option,
				 const char *value)
{
	return error_usage("Use --verbose, or `bpftool prog dump` while it runs.",
			   "--%s has nothing to print: the programs are compiled in", option->name);
}

const struct option option_table[] = {
	{ "pid", 'p', "PID[,PID...]", add_pids, 0, "attach to these processes; repeatable",
	  .heading = "What to trace" },
	{ "command", 'c', "'COMMAND ARG...'", set_command, 0,
	  .help = "as after --; split into words, but run by no shell" },
	{ "user", 0, "NAME", set_text, FIELD(user),
	  .help = "run COMMAND as NAME (default: who ran sudo)" },
	{ "view", 0, "heap|pages", set_view, 0,
	  .help = "only this view; pages places no uprobes (default: both)" },
	{ "duration", 'd', "TIME", set_duration, FIELD(duration),
	  .help = "stop after this long (default: when interrupted)" },
	{ "min-size", 'z', "SIZE", set_size, FIELD(min_size),
	  .help = "trace only heap blocks at least this large" },
	{ "max-size", 'Z', "SIZE", set_size, FIELD(max_size),
	  .help = "trace only heap blocks at most this large" },
	{ "sample-rate", 's', "N", set_sample_rate, 0,
	  .help = "trace one allocation in N, and scale the figures up" },
	{ "obj", 'O', "PATH|NAME", set_text, FIELD(object),
	  .help = "probe only the allocator in this file" },
	{ "symbols-prefix", 'S', "PREFIX", set_text, FIELD(symbols_prefix),
	  .help = "probe only PREFIXmalloc, PREFIXfree and so on" },

	{ "interval", 'i', "TIME", set_time, FIELD(interval),
	  "report this often; 0 only at the end (default: 5s)", .heading = "What to report" },
	{ "top", 'T', "N", set_count, FIELD(top),
	  .help = "stacks per process and view; 0 is all (default: 10)" },
	{ "sort", 0, "live|count|total", set_sort, 0,
	  .help = "by live bytes (default), live blocks, or bytes requested" },
	{ "older", 'o', "TIME", set_age, FIELD(min_age),
	  .help = "count only blocks this old as live; a bare number is ms" },
	{ "thread", 0, "REGEX", set_regex, FIELD(thread),
	  .help = "show only threads whose name, less digits, matches" },
	{ "format", 0, "text|json", set_format, 0, .help = "of standard output (default: text)" },
	{ "full", 0, NULL, set_flag, FIELD(full), .help = "fold and shorten nothing in the text" },
	{ "show-allocs", 'a', NULL, set_flag, FIELD(show_allocs),
	  .help = "list each stack's blocks, with address and size" },
	{ "trace", 't', NULL, set_flag, FIELD(trace),
	  .help = "log each allocation and release to standard error" },

	{ "max-memory", 0, "SIZE", set_size, FIELD(max_memory),
	  "ceiling on allocbpf's own memory (default: 256M)", .heading = "How" },
	{ "unwind", 0, "auto|fp", set_unwind, 0,
	  .help = "fp follows frame pointers only, and copies no stack" },
	{ "debug-dir", 0, "DIR", add_debug_directory, 0,
	  .help = "look for debug files here too; repeatable" },
	{ "debuginfod", 0, NULL, set_flag, FIELD(debuginfod),
	  .help = "fetch debug files from $DEBUGINFOD_URLS" },
	{ "verbose", 'v', NULL, set_flag, FIELD(verbose),
	  .help = "add libbpf's and the verifier's logs" },
	{ "help", 'h', NULL, set_action, ACTION_HELP, .help = "show this help" },
	{ "version", 'V', NULL, set_action, ACTION_VERSION, .help = "show the version" },

	/* For those who come from memleak. */
	{ "combined-only", 'C', .set = always_so },
	{ "wa-missing-free", 'F', .set = always_so },
	{ "percpu", 'P', .set = refuse_kernel_memory },
	{ "ebpf", 0, .set = refuse_ebpf },
	{ .name = NULL },
};

void options_set_defaults(struct options *options)
{
	*options = (struct options){
		.interval = 5 * SECOND,
		.top = 10,
		.sample_rate = 1,
		.max_size = UINT64_MAX,
		.format = &formats[0],
		.max_memory = 256 * MIB,
		.views = { true, true },
	};
}
