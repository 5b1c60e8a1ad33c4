#include "user/options/setters.h"

#include "user/base/clock.h"
#include "user/base/units.h"
#include "user/options/words.h"
#include "user/saved/saved.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_SAMPLE_RATE 1000000

static void *field_of(struct options *options, const struct option *option)
{
	return (char *)options + option->field;
}

static struct error *refuse(const struct option *option, const char *value, const char *what,
			    const char *remedy)
{
	return error_usage(remedy, "--%s: '%s' is not %s", option->name, value, what);
}

static struct error *check_minimum(struct options *options, const struct option *option,
				   const char *value)
{
	const struct minimum *minimum = option->minimum;

	if (!minimum || *(uint64_t *)field_of(options, option) >= minimum->value)
		return NULL;
	return refuse(option, value, minimum->what, minimum->remedy);
}

struct error *set_flag(struct options *options, const struct option *option, const char *value)
{
	*(bool *)field_of(options, option) = true;
	return NULL;
}

struct error *set_size(struct options *options, const struct option *option, const char *value)
{
	if (parse_size(value, field_of(options, option)))
		return check_minimum(options, option, value);
	return refuse(option, value, "a size", "Write it like 4096, 64K, 256M or 1.5G.");
}

struct error *set_time(struct options *options, const struct option *option, const char *value)
{
	uint64_t bare_unit = option->traits & IN_MILLISECONDS ? MILLISECOND : SECOND;

	if (parse_time(value, bare_unit, field_of(options, option)))
		return check_minimum(options, option, value);
	return refuse(option, value, "a time", "Write it like 500ms, 5s, 2m or 1h.");
}

struct error *set_count(struct options *options, const struct option *option, const char *value)
{
	if (parse_count(value, field_of(options, option)))
		return NULL;
	return refuse(option, value, "a whole number", "Write it like 10.");
}

struct error *add_pids(struct options *options, const struct option *option, const char *value)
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

/* Taken as one name, a list would match nothing, and a rule that forbids would have no effect. */
struct error *option_add_name(const struct option *option, const char *value,
			      struct process_match *match)
{
	match_add_name(match, value);
	if (strchr(value, ','))
		return refuse(option, value, "one name", "Repeat it for each name.");
	return *value ? NULL : refuse(option, value, "a name", "Give one that `ps -e` shows.");
}

struct error *add_name(struct options *options, const struct option *option, const char *value)
{
	return option_add_name(option, value, &options->match);
}

struct error *add_cgroup(struct options *options, const struct option *option, const char *value)
{
	match_add_cgroup(&options->match, value);
	return *value ? NULL
		      : refuse(option, value, "a cgroup", "Give one that `systemd-cgls` shows.");
}

struct error *option_choose(const struct option *option, const char *value,
			    const char *const *choices, int *choice)
{
	SCOPED char *list = xstrdup(*choices);

	for (*choice = 0; choices[*choice] && strcasecmp(choices[*choice], value) != 0; ++*choice)
		if (choices[*choice + 1])
			list = reconcat(list, list, choices[*choice + 2] ? ", " : " or ",
					choices[*choice + 1], NULL);
	if (choices[*choice])
		return NULL;
	*choice = 0;
	return error_remedy(refuse(option, value, "one of its choices", ""), "Choose %s.", list);
}

struct error *set_sort(struct options *options, const struct option *option, const char *value)
{
	const char *names[SORT_KEY_COUNT + 1] = { NULL };
	int choice;

	for (enum sort_key key = 0; key < SORT_KEY_COUNT; key++)
		names[key] = sort_keys[key].word;

	/* memleak's word for it. */
	struct error *error =
		option_choose(option, strcasecmp(value, "size") ? value : "live", names, &choice);

	options->criteria.sort = choice;
	options->criteria.is_sort_given = true;
	return error;
}

struct error *set_format(struct options *options, const struct option *option, const char *value)
{
	SCOPED const char **names = NULL;
	size_t count = 0;
	int choice;

	for (const struct format *format = formats; format->name; format++)
		*APPEND(names, count) = format->name;
	*APPEND(names, count) = NULL;

	struct error *error = option_choose(option, value, names, &choice);

	options->format = &formats[choice];
	return error;
}

static bool has_ending(const char *path, const char *ending)
{
	return strlen(path) >= strlen(ending) &&
	       !strcasecmp(path + strlen(path) - strlen(ending), ending);
}

struct error *add_file(struct options *options, const struct option *option, const char *value)
{
	const struct format *format = formats;
	SCOPED char *endings = xstrdup(SAVED_ENDING);

	for (; format->name && !has_ending(value, format->ending); format++)
		endings = reconcat(endings, endings, format[1].name ? ", " : " or ", format->ending,
				   NULL);
	if (!format->name && !has_ending(value, SAVED_ENDING))
		return error_remedy(refuse(option, value, "of a known format", ""),
				    "End its name with %s.", endings);
	*APPEND(options->files, options->file_count) =
		(struct output_file){ value, format->name ? format : NULL };
	return NULL;
}

struct error *set_percent(struct options *options, const struct option *option, const char *value)
{
	char *end;
	double percent = strtod(value, &end);

	*(double *)field_of(options, option) = percent / 100;
	if (end != value && !strcmp(end + strspn(end, " "), strchr(end, '%') ? "%" : "") &&
	    percent >= 0 && isfinite(percent))
		return NULL;
	return refuse(option, value, "a percentage", "Write it like 5 or 0.5%.");
}

struct error *set_overhead(struct options *options, const struct option *option, const char *value)
{
	struct error *error = set_percent(options, option, value);

	if (error || options->max_overhead > 0)
		return error;
	return refuse(option, value, "above 0", "--view pages places no probes at all.");
}

struct error *set_top(struct options *options, const struct option *option, const char *value)
{
	options->has_top = true;
	return set_count(options, option, value);
}

struct error *set_sample(struct options *options, const struct option *option, const char *value)
{
	options->sample_bytes = DEFAULT_SAMPLE_BYTES;

	struct error *error = value ? set_size(options, option, value) : NULL;

	if (error || (options->sample_bytes && options->sample_bytes <= MAX_SAMPLE_BYTES))
		return error;
	return refuse(option, value, "a distance between samples", "Give one from 1 to 64M.");
}

struct error *set_view(struct options *options, const struct option *option, const char *value)
{
#define VIEW_CHOICE(constant, key, ...) key,
	static const char *const names[] = { VIEWS(VIEW_CHOICE, ) NULL };
	int choice;
	struct error *error = option_choose(option, value, names, &choice);

	for (int view = 0; view < VIEW_COUNT; view++)
		options->views[view] = view == choice;
	return error;
}

struct error *set_unwind(struct options *options, const struct option *option, const char *value)
{
	static const char *const names[] = { "auto", "fp", NULL };
	int choice;
	struct error *error = option_choose(option, value, names, &choice);

	options->frame_pointers = choice;
	return error;
}

struct error *set_action(struct options *options, const struct option *option, const char *value)
{
	options->action = option->field;
	return NULL;
}

struct error *set_text(struct options *options, const struct option *option, const char *value)
{
	*(const char **)field_of(options, option) = value;
	return *value ? NULL
		      : error_usage("Give one, or leave the option out.", "--%s needs a value",
				    option->name);
}

struct error *set_command(struct options *options, const struct option *option, const char *value)
{
	freeargv(options->command);
	options->command = split_words(value);
	if (options->command && *options->command)
		return NULL;
	return refuse(option, value, "a command", "Check its quotes, or write it after --.");
}

struct error *set_sample_rate(struct options *options, const struct option *option,
			      const char *value)
{
	if (parse_count(value, &options->sample_rate) && options->sample_rate &&
	    options->sample_rate <= MAX_SAMPLE_RATE)
		return NULL;
	return refuse(option, value, "a rate", "Give a whole number from 1 to 1000000.");
}

struct error *add_debug_directory(struct options *options, const struct option *option,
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

static struct error *compile(const struct option *option, const char *value,
			     struct pattern **pattern)
{
	struct pattern *former = *pattern;
	struct error *problem = pattern_create(value, pattern);

	if (!problem) {
		pattern_destroy(former);
		return NULL;
	}

	SCOPED char *what = xasprintf("a regular expression: %s", problem->cause);
	struct error *error = refuse(option, value, what, problem->remedy);

	error_destroy(problem);
	return error;
}

struct error *set_regex(struct options *options, const struct option *option, const char *value)
{
	return compile(option, value, field_of(options, option));
}

struct error *add_group(struct options *options, const struct option *option, const char *value)
{
	struct pattern *pattern = NULL;
	struct error *error = compile(option, value, &pattern);

	if (!error)
		criteria_add_group(&options->criteria, pattern);
	return error;
}

struct error *set_address(struct options *options, const struct option *option, const char *value)
{
	if (address_parse(value, &options->daemon.address))
		return NULL;
	return refuse(
		option, value, "an address",
		"Write it like 127.0.0.1:9464, [::1]:9464, unix:/run/allocbpf/http.sock or none.");
}

struct error *add_host(struct options *options, const struct option *option, const char *value)
{
	*APPEND(options->daemon.hosts, options->daemon.host_count) = value;
	if (*value && !value[strcspn(value, " \t,:/*")])
		return NULL;
	return refuse(option, value, "a host's name", "Give one whole name a line, with no port.");
}

struct error *always_so(struct options *options, const struct option *option, const char *value)
{
	return NULL;
}

struct error *refuse_kernel_memory(struct options *options, const struct option *option,
				   const char *value)
{
	return error_usage("Use bcc's memleak for that.",
			   "--%s is about kernel memory, which allocbpf does not trace",
			   option->name);
}

struct error *refuse_ebpf(struct options *options, const struct option *option, const char *value)
{
	return error_usage("Use --verbose, or `bpftool prog dump` while it runs.",
			   "--%s has nothing to print: the programs are compiled in", option->name);
}
