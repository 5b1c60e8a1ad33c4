/* What the user asked for. One table gives the flags and the help. */
#pragma once

#include "user/base/error.h"
#include "user/report/report.h"

#include <sys/types.h>

#define MIN_MEMORY (32 * MIB)

enum action { ACTION_TRACE, ACTION_CHECK, ACTION_HELP, ACTION_VERSION, ACTION_SHORT_USAGE };

struct options {
	enum action action;
	pid_t *pids;
	size_t pid_count;
	char **command; /* ends with NULL; or NULL */
	const char *user;
	const char *object, *symbols_prefix;
	uint64_t sample_rate;
	bool show_allocs, trace;
	char **debug_directories;
	size_t debug_directory_count;
	bool debuginfod;
	uint64_t interval, duration; /* 0 for none */
	uint64_t report_count;	     /* likewise */
	uint64_t top;
	enum sort_key sort;
	regex_t *thread; /* or NULL */
	uint64_t min_age;
	uint64_t min_size, max_size;
	const struct format *format;
	bool full;
	uint64_t max_memory;
	bool views[VIEW_COUNT];
	bool frame_pointers;
	bool verbose;
};

/* OPTIONS needs options_deinit() even after an error. */
struct error *options_parse(struct options *options, int argc, char **argv);
void options_deinit(struct options *options);

void options_print_help(FILE *stream);
void options_print_short_usage(FILE *stream);
