/* What the user asked for. One table gives the flags and the help. */
#pragma once

#include "user/base/error.h"
#include "user/report/report.h"

#include <sys/types.h>

#define MIN_MEMORY (32 * MIB)

enum action { ACTION_TRACE, ACTION_CHECK, ACTION_HELP, ACTION_VERSION, ACTION_SHORT_USAGE };

struct options {
	/* What to trace. */
	pid_t *pids;
	size_t pid_count;
	char **command; /* ends with NULL; or NULL */
	const char *user;
	const char *object, *symbols_prefix;
	uint64_t duration; /* 0 for none */
	uint64_t min_size, max_size;
	uint64_t sample_rate;

	/* What to report. */
	uint64_t interval, report_count; /* 0 for none */
	uint64_t top;
	uint64_t min_age;
	regex_t *thread; /* or NULL */
	const struct format *format;
	enum sort_key sort;

	/* How. */
	enum action action;
	uint64_t max_memory;
	char **debug_directories;
	size_t debug_directory_count;

	bool views[VIEW_COUNT];
	bool full, show_allocs, trace, frame_pointers, debuginfod, verbose;
};

/* OPTIONS needs options_deinit() even after an error. */
struct error *options_parse(struct options *options, int argc, char **argv);
void options_deinit(struct options *options);

void options_print_help(FILE *stream);
void options_print_short_usage(FILE *stream);
