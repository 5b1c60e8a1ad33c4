#include "user/control/tracer.h"

#include "user/base/text.h"
#include "user/control/overhead.h"
#include "user/control/probed_files.h"
#include "user/control/probes.h"

#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#define MAX_NAMED_TARGETS 8

/* A process takes two descriptors, two more in a snapshot, and a share of the files of code. */
#define DESCRIPTORS_PER_PROCESS 6
#define OWN_DESCRIPTORS 64

/* Those beyond it are counted as left out, where running out of descriptors would hide them. */
static uint32_t processes_within_file_limit(uint32_t wanted)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files))
		return wanted;
	return MIN(wanted, howmany(files.rlim_cur - MIN(files.rlim_cur - 1, OWN_DESCRIPTORS),
				   DESCRIPTORS_PER_PROCESS));
}

static struct error *start_guard(struct tracer *tracer)
{
	const struct capture_options *options = &tracer->options.capture;

	if (!options->heap && !options->gates)
		return NULL;
	return guard_start(options->verbose, &tracer->guard)
		       ?: tracer_poll(tracer, guard_fd(tracer->guard), false);
}

static struct error *start_ingest(struct tracer *tracer, struct memory_plan plan)
{
	const struct tracer_options *options = &tracer->options;
	const struct ingest_options ingest = {
		.capture = tracer->capture,
		.capture_options = &options->capture,
		.plan = plan,
		.symbolizer = tracer->symbolizer,
		.allocators = &options->allocators,
		.observer = options->observer,
		.unit_function = options->unit_function,
		.min_age = options->min_age,
		.list_blocks = options->list_blocks,
		.expects_heap = options->heap.wanted,
		.keeps_replaced = !options->watcher.on_detach,
	};

	return ingest_start(&ingest, &tracer->ingest)
		       ?: tracer_poll(tracer, ingest_fd(tracer->ingest), false);
}

struct error *tracer_create(const struct tracer_options *given, struct tracer **out)
{
	struct tracer *tracer = NEW(struct tracer);
	struct tracer_options *options = &tracer->options;

	*options = *given;
	options->capture.finds_processes = options->match;

	struct memory_plan plan =
		plan_memory(&options->capture, options->max_memory, get_nprocs_conf());

	if (options->match)
		plan.maps.processes = processes_within_file_limit(plan.maps.processes);
	options->capture.sizes = plan.maps;
	TAILQ_INIT(&tracer->targets);
	tracer->epoll = epoll_create1(EPOLL_CLOEXEC);
	tracer->unit_function =
		(struct unit_function){ options->unit_function, .sources = options->debug_sources };
	tracer->unit_function.sources.debuginfod = NULL;

	struct error *error = symbolizer_create(&options->debug_sources, &tracer->symbolizer)
				      ?: start_guard(tracer);

	error = error ?: capture_create(&options->capture, &tracer->capture);
	error = error ?: start_ingest(tracer, plan);
	if (error) {
		tracer_destroy(tracer);
		return error;
	}
	/* Under --all the probes are shared, unless some process may have to be spared. */
	if (options->match && options->match->all && options->heap.wanted &&
	    options->max_overhead <= 0 && !options->watcher.on_tick)
		tracer->shared_probes.anchor = capture_anchor_of_all(tracer->capture);
	if (options->match)
		tracer->discovery = discovery_create(tracer);
	*out = tracer;
	return NULL;
}

void tracer_destroy(struct tracer *tracer)
{
	if (!tracer)
		return;
	tracer_detach(tracer);
	while (tracer->target_count)
		target_detach(TAILQ_FIRST(&tracer->targets), false);
	ingest_destroy(tracer->ingest);
	unit_function_keep(&tracer->unit_function, NULL);
	free(tracer->unit_function.searched);
	free(tracer->shared_probes.files);
	discovery_destroy(tracer->discovery);
	symbolizer_destroy(tracer->symbolizer);
	capture_destroy(tracer->capture);
	close_scoped(&tracer->epoll);
	free(tracer);
}

static char *describe_targets(const struct tracer *tracer)
{
	bool is_matching = tracer->options.match;
	SCOPED char *list = NULL;
	size_t count = 0;

	for_each_target(target, tracer) {
		if (is_matching && count >= MAX_NAMED_TARGETS) {
			count += !process_has_ended(&target->process);
			continue;
		}

		struct recorded_state state =
			target_send(target, (struct message){ .type = MESSAGE_QUERY });

		if (state.ending.reason != END_NOT_YET)
			continue;

		const char *otherwise = target->heap.wanted ? "no allocator found" : "pages only";
		SCOPED char *name = text_printable(state.name), *before = list;

		list = xasprintf("%s%spid %d %s (%s)", before ?: "", count++ ? ", " : "",
				 target->process.pid, name,
				 *state.allocators ? state.allocators : otherwise);
	}
	if (!is_matching)
		return xstrdup(list ?: "a process that has just ended");
	if (count > MAX_NAMED_TARGETS)
		return xasprintf("%s, %zu more, and any that come to match", list,
				 count - MAX_NAMED_TARGETS);
	return list ? xasprintf("%s, and any that come to match", list)
		    : xstrdup("any process that comes to match; none does yet");
}

char *tracer_begin(struct tracer *tracer)
{
	const struct tracer_options *options = &tracer->options;
	SCOPED pid_t *named = NULL;
	size_t count = 0;

	if (options->capture.heap)
		tracer->prices = prices_measure(tracer->capture);
	if (options->capture.heap && options->max_overhead > 0 &&
	    tracer->prices.of[EXPENSE_TRAP] <= 0)
		options->warn(error_new(
			"`allocbpf check` tells what this kernel lacks.",
			"the cost of probes cannot be measured, so --max-overhead has no effect"));
	/* A command's children are traced, and a match finds its own. */
	for_each_target(target, tracer)
		if (!options->match && !target->is_ours)
			*APPEND(named, count) = target->process.pid;
	ingest_send(tracer->ingest,
		    (struct message){ MESSAGE_BEGIN,
				      .begin = { tracer->prices, descendants_read(named, count),
						 count > 0 } });
	return describe_targets(tracer);
}

void tracer_stop(struct tracer *tracer)
{
	ingest_check_regions(tracer->ingest, 0);
	guard_notices_handle(tracer);
	for_each_target(target, tracer) {
		target_set_tracing(target, 0);
		if (!target->heap.wanted)
			continue;
		probed_files_review(target, false);
		probes_count_missed(target);
		overhead_check(target, false);
	}
	ingest_send(tracer->ingest, (struct message){ .type = MESSAGE_STOP });
}

void tracer_detach(struct tracer *tracer)
{
	struct links links = { 0 };

	if (tracer->capture)
		capture_take_links(tracer->capture, &links);
	for_each_target(target, tracer)
		probes_take_links(target, &links);
	probes_take_unused_shared(tracer, &links);
	links_close(&links);
	guard_finish(tracer->guard, tracer->options.warn);
	tracer->guard = NULL;
}

bool tracer_has(const struct tracer *tracer, pid_t pid)
{
	return tracer_find(tracer, pid);
}

size_t tracer_target_count(const struct tracer *tracer)
{
	return tracer->target_count;
}

void tracer_limit_overhead(struct tracer *tracer, double max_overhead)
{
	tracer->options.max_overhead = max_overhead;
}

struct ingest *tracer_ingest(const struct tracer *tracer)
{
	return tracer->ingest;
}
