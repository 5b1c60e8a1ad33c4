#include "user/options/table.h"

#include "user/base/clock.h"

#include <stddef.h>

#define FIELD(name) offsetof(struct options, name)

#define MINUTE (60 * SECOND)
#define DAY (MINUTE * 60 * 24)

#define USUAL_STATE_DIRECTORY "/var/lib/allocbpf"
#define USUAL_ADDRESS "unix:/run/allocbpf/http.sock"

static const struct minimum least_duration = { 1, "long enough",
					       "Leave it out to trace until interrupted." };
static const struct minimum least_period = { 10 * MILLISECOND, "long enough",
					     "Give at least 10ms." };
/* 14 without its unit, or 6M meant as months, would delete every profile. */
static const struct minimum least_age = { 60 * MINUTE, "long enough",
					  "Give at least 1h, with its unit, like 14d." };
/* A few bytes are a size whose unit was forgotten. */
static const struct minimum least_size = { 4 * KIB, "large enough",
					   "Give at least 4K, with its unit, like 16M." };

/* clang-format off */
const struct option option_table[] = {
	{ "pid", 'p', "PID[,PID...]", add_pids, 0, FOR_TRACE | FOR_CHECK | FOR_RESTORE | FOR_REPORT,
	  .help = "attach to these processes; repeatable", .heading = "What to trace" },
	{ "command", 'c', "'COMMAND ARG...'", set_command, 0, FOR_TRACE,
	  .help = "as after --; split into words, but run by no shell" },
	{ "comm", 0, "NAME", add_name, 0, FOR_TRACE | FOR_DAEMON,
	  .help = "every process of this name, now and later; repeatable" },
	{ "cgroup", 0, "PATH", add_cgroup, 0, FOR_TRACE | FOR_DAEMON,
	  .help = "every process in or below this cgroup; repeatable" },
	{ "all", 0, NULL, set_flag, FIELD(match.all), FOR_TRACE | FOR_DAEMON,
	  .help = "every process on the machine" },
	{ "user", 0, "NAME", set_text, FIELD(user), FOR_TRACE,
	  .help = "run COMMAND as NAME (default: who ran sudo)" },
	{ "view", 0, VIEW_KEYS("|"), set_view, 0, FOR_TRACE | FOR_CHECK | FOR_REPORT,
	  .help = "only this view; pages places no uprobes (default: both)" },
	{ "duration", 'd', "TIME", set_time, FIELD(duration), FOR_TRACE,
	  .help = "stop after this long (default: when interrupted)", .minimum = &least_duration },
	{ "min-size", 'z', "SIZE", set_size, FIELD(min_size), FOR_TRACE | OF_HEAP,
	  .help = "trace only heap blocks at least this large" },
	{ "max-size", 'Z', "SIZE", set_size, FIELD(max_size), FOR_TRACE | OF_HEAP,
	  .help = "trace only heap blocks at most this large" },
	{ "obj", 'O', "PATH|NAME", set_text, FIELD(object), FOR_TRACE | FOR_CHECK | OF_HEAP,
	  .help = "probe only the allocator in this file" },
	{ "symbols-prefix", 'S', "PREFIX", set_text, FIELD(symbols_prefix),
	  FOR_TRACE | FOR_CHECK | OF_HEAP,
	  .help = "probe only PREFIXmalloc, PREFIXfree and so on" },
	{ "per", 0, "FUNCTION", set_text, FIELD(unit_function), FOR_TRACE | OF_HEAP,
	  .help = "count its calls, and give figures per call" },
	{ "time", 0, NULL, set_flag, FIELD(timed), FOR_TRACE | FOR_CHECK | OF_HEAP,
	  .help = "measure the share of CPU time spent in the allocator" },

	{ "fast", 0, NULL, set_flag, FIELD(fast), FOR_TRACE | FOR_CHECK | OF_HEAP | FOR_DAEMON,
	  .help = "sample inside the target, by patching its allocator", .heading = "At what cost" },
	{ "sample", 0, "SIZE", set_sample, FIELD(sample_bytes),
	  FOR_TRACE | FOR_CHECK | OF_HEAP | VALUE_OPTIONAL | FOR_DAEMON,
	  .help = "trace a block every SIZE bytes (512K), and scale up" },
	{ "sample-rate", 's', "N", set_sample_rate, 0, FOR_TRACE | OF_HEAP,
	  .help = "trace one allocation in N, and scale up" },
	{ "max-overhead", 0, "PERCENT", set_overhead, FIELD(max_overhead), FOR_TRACE | FOR_DAEMON,
	  .help = "take the heap probes off a process that they slow more" },
	{ "max-memory", 0, "SIZE", set_size, FIELD(max_memory),
	  FOR_TRACE | FOR_CHECK | FOR_REPORT | FOR_DAEMON,
	  .help = "ceiling on allocbpf's own memory (default: 256M)" },

	{ "interval", 'i', "TIME", set_time, FIELD(interval), FOR_TRACE | FOR_DAEMON,
	  .help = "report this often; 0 only at the end (default: 5s)", .heading = "What to report" },
	{ "top", 'T', "N", set_top, FIELD(top), FOR_TRACE | FOR_REPORT | FOR_DAEMON,
	  .help = "stacks per process and view; 0 is all (default: 10)" },
	{ "sort", 0, "KEY", set_sort, 0, FOR_TRACE | FOR_REPORT | FOR_DAEMON,
	  .help = "live, resident, count, total, peak, growth, temporary or time" },
	{ "older", 'o', "TIME", set_time, FIELD(min_age), FOR_TRACE | OF_HEAP | IN_MILLISECONDS,
	  .help = "count only blocks this old as live; a bare number is ms" },
	{ "thread", 0, "REGEX", set_regex, FIELD(criteria.thread), FOR_TRACE | FOR_REPORT,
	  .help = "show only threads whose name, less digits, matches" },
	{ "filter", 0, "REGEX", set_regex, FIELD(criteria.filter), FOR_TRACE | FOR_REPORT,
	  .help = "show only stacks with a matching function or library" },
	{ "ignore", 0, "REGEX", set_regex, FIELD(criteria.ignore), FOR_TRACE | FOR_REPORT,
	  .help = "leave those stacks out" },
	{ "group", 0, "REGEX", add_group, 0, FOR_TRACE | FOR_REPORT,
	  .help = "sum those stacks in one row; repeatable" },
	{ "tree", 0, NULL, set_flag, FIELD(style.tree), FOR_TRACE | FOR_REPORT,
	  .help = "a call tree, from the allocation sites outward" },
	{ "threshold", 0, "PERCENT", set_percent, FIELD(style.threshold), FOR_TRACE | FOR_REPORT,
	  .help = "leave out a tree's smaller branches (default: 1)" },
	{ "diff", 0, "BASE", set_text, FIELD(base), FOR_REPORT,
	  .help = "with report: the change since the saved profile BASE" },

	{ "format", 0, "NAME", set_format, 0, FOR_TRACE | FOR_REPORT | FOR_DAEMON,
	  .help = "text (default), json, folded, pprof, massif or html", .heading = "Output" },
	{ "write", 'w', "FILE", add_file, 0, FOR_TRACE | FOR_REPORT,
	  .help = "also keep FILE up to date, with all stacks; repeatable" },
	{ "full", 0, NULL, set_flag, FIELD(style.full), FOR_TRACE | FOR_REPORT | FOR_DAEMON,
	  .help = "fold and shorten nothing in the text" },
	{ "show-allocs", 'a', NULL, set_flag, FIELD(show_allocs), FOR_TRACE | OF_HEAP,
	  .help = "list each stack's blocks, with address and size" },
	{ "trace", 't', NULL, set_flag, FIELD(trace), FOR_TRACE | OF_HEAP,
	  .help = "log each allocation and release to standard error" },

	{ "config", 0, "FILE", set_text, FIELD(daemon.config), FOR_DAEMON | NOT_A_KEY,
	  .help = "default: " USUAL_CONFIG ", if it exists", .heading = "The daemon" },
	{ "state-dir", 0, "DIR", set_text, FIELD(daemon.state_directory), FOR_DAEMON,
	  .help = "for saved profiles (default: " USUAL_STATE_DIRECTORY ")" },
	{ "listen", 0, "ADDRESS", set_address, 0, FOR_DAEMON,
	  .help = "HOST:PORT, none, or " USUAL_ADDRESS " (default)" },

	{ "unwind", 0, "auto|fp", set_unwind, 0, FOR_TRACE | FOR_CHECK | FOR_DAEMON,
	  .help = "fp follows frame pointers only, and copies no stack", .heading = "Other" },
	{ "debug-dir", 0, "DIR", add_debug_directory, 0, FOR_TRACE | FOR_CHECK | FOR_DAEMON,
	  .help = "look for debug files here too; repeatable" },
	{ "debuginfod", 0, NULL, set_flag, FIELD(debuginfod), FOR_TRACE | FOR_DAEMON,
	  .help = "fetch debug files from $DEBUGINFOD_URLS" },
	{ "verbose", 'v', NULL, set_flag, FIELD(verbose),
	  FOR_TRACE | FOR_CHECK | FOR_REPORT | FOR_DAEMON,
	  .help = "add libbpf's and the verifier's logs" },
	{ "help", 'h', NULL, set_action, ACTION_HELP, FOR_ALL | NOT_A_KEY,
	  .help = "show this help" },
	{ "version", 'V', NULL, set_action, ACTION_VERSION, FOR_ALL | NOT_A_KEY,
	  .help = "show the version" },

	/* For those who come from memleak. */
	{ "combined-only", 'C', .set = always_so, .traits = FOR_TRACE },
	{ "wa-missing-free", 'F', .set = always_so, .traits = FOR_TRACE },
	{ "percpu", 'P', .set = refuse_kernel_memory, .traits = FOR_TRACE },
	{ "ebpf", 0, .set = refuse_ebpf, .traits = FOR_TRACE },
	{ .name = NULL },
};

const struct option key_table[] = {
	{ "watch-interval", 0, "TIME", set_time, FIELD(daemon.watch_interval), FOR_DAEMON,
	  .minimum = &least_period },
	{ "growth-period", 0, "TIME", set_time, FIELD(daemon.growth_period), FOR_DAEMON,
	  .minimum = &least_period },
	{ "growth-size", 0, "SIZE", set_size, FIELD(daemon.growth_size), FOR_DAEMON,
	  .minimum = &least_size },
	{ "calm-time", 0, "TIME", set_time, FIELD(daemon.calm_time), FOR_DAEMON,
	  .minimum = &least_period },
	{ "max-probed", 0, "N", set_count, FIELD(daemon.max_probed), .traits = FOR_DAEMON },
	{ "save-interval", 0, "TIME", set_time, FIELD(daemon.save_interval), .traits = FOR_DAEMON },
	{ "keep-size", 0, "SIZE", set_size, FIELD(daemon.keep_size), FOR_DAEMON,
	  .minimum = &least_size },
	{ "keep-age", 0, "TIME", set_time, FIELD(daemon.keep_age), FOR_DAEMON,
	  .minimum = &least_age },
	{ "token-file", 0, "FILE", set_text, FIELD(daemon.token_file), .traits = FOR_DAEMON },
	{ "allow-host", 0, "NAME", add_host, 0, .traits = FOR_DAEMON },
	{ "max-series", 0, "N", set_count, FIELD(daemon.max_series), .traits = FOR_DAEMON },
	{ .name = NULL },
};
/* clang-format on */

_Static_assert(ARRAY_SIZE(option_table) <= 64, "each needs a bit of options.given");

static void set_daemon_defaults(struct options *options)
{
	options->interval = 15 * MINUTE;
	options->top = 3;
	options->max_overhead = 0.05;
	options->daemon = (struct daemon_options){
		.state_directory = USUAL_STATE_DIRECTORY,
		.max_series = 50,
		.watch_interval = 5 * SECOND,
		.growth_period = 30 * SECOND,
		.growth_size = 16 * MIB,
		.calm_time = 30 * MINUTE,
		.max_probed = 4,
		.save_interval = 10 * MINUTE,
		.keep_size = 256 * MIB,
		.keep_age = 14 * DAY,
	};
	address_parse(USUAL_ADDRESS, &options->daemon.address);
}

void options_set_defaults(struct options *options, enum action action)
{
	*options = (struct options){
		.interval = 5 * SECOND,
		.top = 10,
		.sample_rate = 1,
		.max_size = UINT64_MAX,
		.style.threshold = 0.01,
		.format = &formats[0],
		.max_memory = 256 * MIB,
		.action = action,
	};
	for_each_view(view)
		options->views[view] = view_types[view].is_default || action == ACTION_REPORT;
	if (action == ACTION_DAEMON)
		set_daemon_defaults(options);
}
