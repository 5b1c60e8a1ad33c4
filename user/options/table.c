#include "user/base/clock.h"
#include "user/options/setters.h"

#include <stddef.h>

#define FIELD(name) offsetof(struct options, name)

/* clang-format off */
const struct option option_table[] = {
	{ "pid", 'p', "PID[,PID...]", add_pids, 0, FOR_TRACE | FOR_REPORT,
	  .help = "attach to these processes; repeatable", .heading = "What to trace" },
	{ "command", 'c', "'COMMAND ARG...'", set_command, 0, FOR_TRACE,
	  .help = "as after --; split into words, but run by no shell" },
	{ "comm", 0, "NAME", add_name, 0, FOR_TRACE,
	  .help = "every process of this name, now and later; repeatable" },
	{ "cgroup", 0, "PATH", add_cgroup, 0, FOR_TRACE,
	  .help = "every process in or below this cgroup; repeatable" },
	{ "all", 0, NULL, set_flag, FIELD(match.all), FOR_TRACE,
	  .help = "every process on the machine" },
	{ "user", 0, "NAME", set_text, FIELD(user), FOR_TRACE,
	  .help = "run COMMAND as NAME (default: who ran sudo)" },
	{ "view", 0, "heap|pages", set_view, 0, FOR_TRACE | FOR_REPORT,
	  .help = "only this view; pages places no uprobes (default: both)" },
	{ "duration", 'd', "TIME", set_duration, FIELD(duration), FOR_TRACE,
	  .help = "stop after this long (default: when interrupted)" },
	{ "min-size", 'z', "SIZE", set_size, FIELD(min_size), FOR_TRACE | OF_HEAP,
	  .help = "trace only heap blocks at least this large" },
	{ "max-size", 'Z', "SIZE", set_size, FIELD(max_size), FOR_TRACE | OF_HEAP,
	  .help = "trace only heap blocks at most this large" },
	{ "obj", 'O', "PATH|NAME", set_text, FIELD(object), FOR_TRACE | OF_HEAP,
	  .help = "probe only the allocator in this file" },
	{ "symbols-prefix", 'S', "PREFIX", set_text, FIELD(symbols_prefix), FOR_TRACE | OF_HEAP,
	  .help = "probe only PREFIXmalloc, PREFIXfree and so on" },
	{ "per", 0, "FUNCTION", set_text, FIELD(unit_function), FOR_TRACE | OF_HEAP,
	  .help = "count its calls, and give figures per call" },
	{ "time", 0, NULL, set_flag, FIELD(timed), FOR_TRACE | OF_HEAP,
	  .help = "measure the share of CPU time spent in the allocator" },

	{ "fast", 0, NULL, set_flag, FIELD(fast), FOR_TRACE | OF_HEAP,
	  .help = "sample inside the target, by patching its allocator", .heading = "At what cost" },
	{ "sample", 0, "SIZE", set_sample, FIELD(sample_bytes), FOR_TRACE | OF_HEAP | VALUE_OPTIONAL,
	  .help = "trace a block every SIZE bytes (512K), and scale up" },
	{ "sample-rate", 's', "N", set_sample_rate, 0, FOR_TRACE | OF_HEAP,
	  .help = "trace one allocation in N, and scale up" },
	{ "max-overhead", 0, "PERCENT", set_overhead, FIELD(max_overhead), FOR_TRACE,
	  .help = "take the heap probes off a process that they slow more" },
	{ "max-memory", 0, "SIZE", set_size, FIELD(max_memory), FOR_TRACE | FOR_REPORT,
	  .help = "ceiling on allocbpf's own memory (default: 256M)" },

	{ "interval", 'i', "TIME", set_time, FIELD(interval), FOR_TRACE,
	  .help = "report this often; 0 only at the end (default: 5s)", .heading = "What to report" },
	{ "top", 'T', "N", set_top, FIELD(top), FOR_TRACE | FOR_REPORT,
	  .help = "stacks per process and view; 0 is all (default: 10)" },
	{ "sort", 0, "KEY", set_sort, 0, FOR_TRACE | FOR_REPORT,
	  .help = "live, count, total, peak, growth, temporary or time" },
	{ "older", 'o', "TIME", set_age, FIELD(min_age), FOR_TRACE | OF_HEAP,
	  .help = "count only blocks this old as live; a bare number is ms" },
	{ "thread", 0, "REGEX", set_regex, FIELD(selection.thread), FOR_TRACE | FOR_REPORT,
	  .help = "show only threads whose name, less digits, matches" },
	{ "filter", 0, "REGEX", set_regex, FIELD(selection.filter), FOR_TRACE | FOR_REPORT,
	  .help = "show only stacks with a matching function or library" },
	{ "ignore", 0, "REGEX", set_regex, FIELD(selection.ignore), FOR_TRACE | FOR_REPORT,
	  .help = "leave those stacks out" },
	{ "group", 0, "REGEX", add_group, 0, FOR_TRACE | FOR_REPORT,
	  .help = "sum those stacks in one row; repeatable" },
	{ "tree", 0, NULL, set_flag, FIELD(style.tree), FOR_TRACE | FOR_REPORT,
	  .help = "a call tree, from the allocation sites outward" },
	{ "threshold", 0, "PERCENT", set_percent, FIELD(style.threshold), FOR_TRACE | FOR_REPORT,
	  .help = "leave out a tree's smaller branches (default: 1)" },
	{ "diff", 0, "BASE", set_text, FIELD(base), FOR_REPORT,
	  .help = "with report: the change since the saved profile BASE" },

	{ "format", 0, "NAME", set_format, 0, FOR_TRACE | FOR_REPORT,
	  .help = "text (default), json, folded, pprof, massif or html", .heading = "Output" },
	{ "write", 'w', "FILE", add_file, 0, FOR_TRACE | FOR_REPORT,
	  .help = "also keep FILE up to date, with all stacks; repeatable" },
	{ "full", 0, NULL, set_flag, FIELD(style.full), FOR_TRACE | FOR_REPORT,
	  .help = "fold and shorten nothing in the text" },
	{ "show-allocs", 'a', NULL, set_flag, FIELD(show_allocs), FOR_TRACE | OF_HEAP,
	  .help = "list each stack's blocks, with address and size" },
	{ "trace", 't', NULL, set_flag, FIELD(trace), FOR_TRACE | OF_HEAP,
	  .help = "log each allocation and release to standard error" },

	{ "unwind", 0, "auto|fp", set_unwind, 0, FOR_TRACE,
	  .help = "fp follows frame pointers only, and copies no stack", .heading = "Other" },
	{ "debug-dir", 0, "DIR", add_debug_directory, 0, FOR_TRACE,
	  .help = "look for debug files here too; repeatable" },
	{ "debuginfod", 0, NULL, set_flag, FIELD(debuginfod), FOR_TRACE,
	  .help = "fetch debug files from $DEBUGINFOD_URLS" },
	{ "verbose", 'v', NULL, set_flag, FIELD(verbose), FOR_TRACE | FOR_REPORT,
	  .help = "add libbpf's and the verifier's logs" },
	{ "help", 'h', NULL, set_action, ACTION_HELP, FOR_TRACE | FOR_REPORT,
	  .help = "show this help" },
	{ "version", 'V', NULL, set_action, ACTION_VERSION, FOR_TRACE | FOR_REPORT,
	  .help = "show the version" },

	/* For those who come from memleak. */
	{ "combined-only", 'C', .set = always_so, .traits = FOR_TRACE },
	{ "wa-missing-free", 'F', .set = always_so, .traits = FOR_TRACE },
	{ "percpu", 'P', .set = refuse_kernel_memory, .traits = FOR_TRACE },
	{ "ebpf", 0, .set = refuse_ebpf, .traits = FOR_TRACE },
	{ .name = NULL },
};
/* clang-format on */

void options_set_defaults(struct options *options)
{
	*options = (struct options){
		.interval = 5 * SECOND,
		.top = 10,
		.sample_rate = 1,
		.max_size = UINT64_MAX,
		.style.threshold = 0.01,
		.format = &formats[0],
		.max_memory = 256 * MIB,
		.views = { true, true },
	};
}
