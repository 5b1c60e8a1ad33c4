/* Checking the options against each other once all are read, and filling in what follows from them.
 */
#include "user/base/units.h"
#include "user/options/table.h"

const char *const action_words[ACTION_HELP] = {
	[ACTION_REPORT] = "report",
	[ACTION_CHECK] = "check",
	[ACTION_RESTORE] = "restore",
	[ACTION_DAEMON] = "daemon",
};

static struct error *settle_comparison(const struct options *options)
{
	const char *remedy = "Use text, json, folded or pprof.";

	if (options->criteria.sort == SORT_GROWTH)
		return error_usage("Leave --sort out: the change in live bytes is the growth.",
				   "--diff cannot sort by growth");
	if (options->criteria.sort == SORT_RESIDENT)
		return error_usage("Leave --sort out, or report each profile by itself.",
				   "--diff cannot sort by resident");
	if (!(options->format->traits & FORMAT_COMPARES))
		return error_usage(remedy, "--format %s cannot show --diff", options->format->name);
	for (size_t i = 0; i < options->file_count; i++)
		if (!options->files[i].format ||
		    !(options->files[i].format->traits & FORMAT_COMPARES))
			return error_usage(remedy, "%s cannot hold --diff", options->files[i].path);
	return NULL;
}

static struct error *settle_trace(struct options *options, const struct option *of_heap)
{
	const struct process_match *match = &options->match;
	enum sort_key sort = options->criteria.sort;

	if (!options->pid_count && !options->command && !match_is_given(match))
		options->action = ACTION_SHORT_USAGE;
	if (options->pid_count && options->command)
		return error_usage("Give one or the other.", "both -p and a command were given");
	if (match_is_given(match) && (options->pid_count || options->command))
		return error_usage("Give one or the other.",
				   "--all, --comm and --cgroup do not go with -p or a command");
	if (match->all && (match->name_count || match->cgroup_count || options->fast))
		return error_usage("Leave --all out, and choose with --comm or --cgroup.",
				   "--all does not go with --comm, --cgroup or --fast");
	if (options->user && !options->command)
		return error_usage("Leave it out, or give a command after --.",
				   "--user is for a command that allocbpf starts");
	if (options->min_size > options->max_size)
		return error_usage("Swap -z and -Z.", "--min-size is above --max-size");
	if (options->report_count && !options->interval)
		return error_usage("Give an interval above 0, or use -d.",
				   "a count of reports needs an interval");
	if (options->sample_bytes && options->sample_rate > 1)
		return error_usage("Leave -s out.",
				   "-s samples by calls, and --sample and --fast by bytes");
	if (!options->views[VIEW_HEAP] && of_heap)
		return error_usage("Leave it out, or trace the heap too.",
				   "--%s is about the heap, which --view pages leaves out",
				   of_heap->name);
	if (!options->views[VIEW_HEAP] && (sort == SORT_TIME || sort == SORT_TEMPORARY))
		return error_usage("Sort by total, or trace the heap too.",
				   "--sort %s is about the heap, which --view pages leaves out",
				   sort_keys[sort].word);
	options->timed |= sort == SORT_TIME;
	return NULL;
}

static struct error *settle_daemon(const struct options *options)
{
	const struct process_match *match = &options->match;

	if (match->all && (match->name_count || match->cgroup_count))
		return error_usage("Leave --all out.", "--all does not go with --comm or --cgroup");
	if (options->format->write != text_write && options->format->write != json_write)
		return error_usage("Use text or json; HTTP serves the others.",
				   "--format %s is not for a log", options->format->name);
	if (options->criteria.sort == SORT_TIME)
		return error_usage("Choose another key.",
				   "--sort time needs --time, which is not for the daemon");
	return NULL;
}

struct error *options_settle(struct options *options, const struct option *of_heap)
{
	if (options->max_memory < MIN_MEMORY)
		return error_remedy(error_usage("", "--max-memory of %s is too small to work in",
						format_size(options->max_memory).text),
				    "Give at least %uM.", (unsigned)(MIN_MEMORY / MIB));
	if (options->action == ACTION_DAEMON)
		return settle_daemon(options);
	if (options->fast && !options->sample_bytes)
		options->sample_bytes = DEFAULT_SAMPLE_BYTES;
	if (!options->has_top && (options->style.tree || options->format->traits & FORMAT_WHOLE))
		options->top = 0;
	if (options->action == ACTION_TRACE)
		return settle_trace(options, of_heap);
	if (options->action == ACTION_REPORT && !options->profile)
		return error_usage("Write allocbpf report FILE; save one with -w FILE.allocbpf.",
				   "report needs a saved profile");
	if (options->action == ACTION_REPORT && options->base)
		return settle_comparison(options);
	if (options->action == ACTION_RESTORE && !options->pid_count)
		return error_usage("Write allocbpf restore -p PID.", "restore needs a process");
	return NULL;
}
