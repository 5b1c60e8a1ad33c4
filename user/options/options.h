/* What the user asked for, as one struct, and the parsing of the command line into it.
 *
 * After options_parse() has succeeded, every field has a checked value or its default, and the
 * options go together. table.h has the table of options. Times are in nanoseconds, and sizes in
 * bytes. */
#pragma once

#include "user/base/error.h"
#include "user/options/address.h"
#include "user/process/match.h"
#include "user/report/criteria.h"
#include "user/report/report.h"

#include <sys/types.h>

#define MIN_MEMORY (32 * MIB)
#define DEFAULT_SAMPLE_BYTES (512 * KIB)
#define USUAL_CONFIG "/etc/allocbpf/daemon.ini"

enum action {
	ACTION_TRACE,
	ACTION_REPORT,
	ACTION_CHECK,
	ACTION_RESTORE, /* undo what a killed --fast has left in a process */
	ACTION_DAEMON,
	/* These need nothing more of the command line. */
	ACTION_HELP,
	ACTION_VERSION,
	ACTION_SHORT_USAGE,
};

struct output_file {
	const char *path;
	const struct format *format; /* NULL for a saved profile */
};

struct daemon_options {
	const char *config; /* NULL for USUAL_CONFIG, the default, which need not exist */
	const char *state_directory;
	struct address address;

	/* Only its configuration sets these. */
	const char *token_file; /* or NULL */
	const char **hosts;	/* that a request may name */
	size_t host_count;
	uint64_t max_series;
	uint64_t watch_interval;
	/* What counts as growth, and how long a process must not grow for its probes to come off.
	 */
	uint64_t growth_period, growth_size, calm_time;
	uint64_t max_probed;
	uint64_t save_interval; /* 0 for none */
	uint64_t keep_size, keep_age;
};

struct options {
	char **words;	/* the command line; ends with NULL */
	uint64_t given; /* a bit for each row of the table whose option is on the command line */

	/* What to trace. */
	pid_t *pids;
	size_t pid_count;
	struct process_match match;
	char **command; /* ends with NULL; or NULL */
	const char *user;
	const char *object, *symbols_prefix;
	uint64_t duration; /* 0 for none */
	uint64_t min_size, max_size;
	uint64_t sample_rate, sample_bytes;
	const char *unit_function;  /* --per: each call of it is one unit of work */
	double max_overhead;	    /* a fraction, not a percentage; 0 for no limit */
	const char *profile, *base; /* saved ones, to report on instead */

	/* What to report. */
	uint64_t interval, report_count; /* 0 for none */
	uint64_t top;
	uint64_t min_age;
	struct criteria criteria;
	const struct format *format;
	struct report_style style;
	struct output_file *files;
	size_t file_count;

	/* How. */
	enum action action;
	uint64_t max_memory;
	char **debug_directories;
	size_t debug_directory_count;
	struct daemon_options daemon;

	bool views[VIEW_COUNT];
	/* Whether these were given: --top, --fast, --time, --show-allocs, --trace, --unwind fp,
	 * --debuginfod and --verbose. */
	bool has_top, fast, timed, show_allocs, trace, frame_pointers, debuginfod, verbose;
};

/* OPTIONS needs options_deinit() even after an error. ARGV must outlive it. */
struct error *options_parse(struct options *options, int argc, char **argv);
void options_deinit(struct options *options);

void options_print_help(FILE *stream);
void options_print_short_usage(FILE *stream);
