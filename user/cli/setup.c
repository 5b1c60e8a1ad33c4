#include "user/cli/setup.h"

#include "user/base/messages.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

struct error *prepare_to_trace(const struct options *options, struct tracer_options *tracing)
{
	struct rlimit files;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	/* Every module stays open. */
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	/* Left to adapt, malloc would keep the large arrays of past reports. */
	mallopt(M_MMAP_THRESHOLD, 128 * KIB);
	*tracing = tracer_options_from(options);
	return options->debuginfod ? debuginfod_open(&tracing->debug_sources.debuginfod) : NULL;
}

struct tracer_options tracer_options_from(const struct options *options)
{
	return (struct tracer_options){
		.match = match_is_given(&options->match) ? &options->match : NULL,
		.capture = {
			.min_size = options->min_size,
			.max_size = options->max_size,
			.sample_rate = options->sample_rate,
			.heap = options->views[VIEW_HEAP],
			.pages = options->views[VIEW_PAGES],
			.samples = options->sample_bytes && !options->fast,
			.gates = options->fast,
			.counts_units = options->unit_function,
			.timed = options->timed,
			.frame_pointers = options->frame_pointers,
			.verbose = options->verbose,
		},
		.max_memory = options->max_memory,
		.heap = { options->views[VIEW_HEAP], options->fast, options->sample_bytes },
		.max_overhead = options->max_overhead,
		.unit_function = options->unit_function,
		.min_age = options->min_age,
		.list_blocks = options->show_allocs,
		.allocators = { options->object, options->symbols_prefix },
		.debug_sources = { options->debug_directories, options->debug_directory_count, NULL },
		.warn = message_warn,
	};
}
