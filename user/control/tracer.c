#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/control/guard_client.h"
#include "user/control/region_check.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#define MAX_NAMED_TARGETS 8

/* A process takes two descriptors, two more in a snapshot, and a share of the files of code. */
#define DESCRIPTORS_PER_PROCESS 6
#define OWN_DESCRIPTORS 64

static void withdraw_handles(void *fold)
{
	cache_clear(&((struct fold *)fold)->stack_traces);
}

/* A hit visits the links of all processes, so --all has one link for them all, unless a process
 * may have to be spared. */
static void choose_reach(struct tracer *tracer)
{
	const struct tracer_options *options = &tracer->options;

	if (options->match && options->match->all && options->heap.wanted &&
	    options->max_overhead <= 0 && !options->watcher.see)
		tracer->anchor_of_all = capture_anchor_of_all(tracer->capture);
}

struct error *tracer_await(const struct tracer *tracer, int fd, bool once)
{
	struct epoll_event event = { .events = EPOLLIN | (once ? EPOLLONESHOT : 0), .data.fd = fd };

	if (!epoll_ctl(tracer->epoll, EPOLL_CTL_ADD, fd, &event))
		return NULL;
	return error_from_errno(EPOLL_REMEDY, "cannot watch processes with epoll");
}

static struct error *start_draining(struct tracer *tracer)
{
	const struct plan *plan = &tracer->plan;
	const struct capture_options *capture = &tracer->options.capture;
	uint64_t random = now();

	tracer->targets.capture = tracer->capture;
	tracer->targets.slot_count = plan->maps.processes;
	tracer->targets.slots = NEW_ARRAY(struct target *, plan->maps.processes);
	tracer->targets.keeps_replaced = !tracer->options.watcher.part;
	tracer->targets.modules = modules_create(plan->max_modules, &tracer->options.allocators);
	tracer->targets.pages = tracer->options.capture.pages;
	tracer->targets.random = random_next(&random);
	tracer->targets.profile = profile_create(&(struct profile_options){
		.pool_bytes = plan->pool,
		.min_scratch = plan->min_scratch,
		.measure = own_anonymous_bytes,
		.max_ended_images = plan->max_ended_images,
		.min_age = tracer->options.min_age,
		.is_shared = tracer->options.match,
		.filtered = capture->min_size || capture->max_size != UINT64_MAX ||
			    capture->sample_rate > 1,
		.list_blocks = tracer->options.list_blocks,
		.seed = random_next(&random),
		.withdraw_handles = withdraw_handles,
		.context = &tracer->fold,
	});

	struct pool *pool = &tracer->targets.profile->pool;

	tracer->targets.code_budget = (struct budget){ .limit = plan->code, .pool = pool };
	tracer->fold = (struct fold){
		.observer = tracer->options.observer,
		.targets = &tracer->targets,
		.unwinder = unwinder_create(capture_rules(tracer->capture),
					    (struct budget){ .limit = plan->java, .pool = pool }),
		.attachments.budget = { .limit = plan->attachments, .pool = pool },
		.stack_traces = capture_stack_traces(tracer->capture),
	};
	return tracer_await(tracer, tracer->targets.news, false)
		       ?: drain_start(capture_ring(tracer->capture), &tracer->fold, &tracer->drain);
}

/* Those beyond it are counted as left out, where running out of descriptors would hide them. */
static uint32_t processes_within_file_limit(uint32_t wanted)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files))
		return wanted;
	return MIN(wanted, howmany(files.rlim_cur - MIN(files.rlim_cur - 1, OWN_DESCRIPTORS),
				   DESCRIPTORS_PER_PROCESS));
}

struct error *tracer_create(const struct tracer_options *options, struct tracer **out)
{
	struct tracer *tracer = NEW(struct tracer);

	tracer->options = *options;
	tracer->options.capture.finds_processes = options->match;
	pthread_mutex_init(&tracer->reading, NULL);
	pthread_mutex_init(&tracer->checking, NULL);
	tracer->plan =
		plan_memory(&tracer->options.capture, options->max_memory, get_nprocs_conf());
	if (options->match)
		tracer->plan.maps.processes =
			processes_within_file_limit(tracer->plan.maps.processes);
	tracer->options.capture.sizes = tracer->plan.maps;
	tracer->epoll = epoll_create1(EPOLL_CLOEXEC);
	tracer->targets.news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	struct error *error = symbolizer_create(&tracer->options.debug_sources, &tracer->symbolizer) ?:
			      guarding_start(tracer) ?: capture_create(&tracer->options.capture, &tracer->capture) ?: start_draining(tracer);

	if (error) {
		tracer_destroy(tracer);
		return error;
	}
	choose_reach(tracer);
	if (options->capture.announces)
		discovery_want_newcomers(tracer);
	*out = tracer;
	return NULL;
}

void tracer_destroy(struct tracer *tracer)
{
	if (!tracer)
		return;
	tracer_detach(tracer);
	while (tracer->attached_count)
		tending_let_go(tracer, tracer->attached[tracer->attached_count - 1], false);
	drain_stop(tracer->drain);
	units_keep(tracer, NULL);
	free(tracer->searched);
	free(tracer->descendants_at_start.all);
	free(tracer->attached);
	free(tracer->everywhere);
	free(tracer->discovery.candidates);
	free(tracer->targets.slots);
	strangers_deinit(&tracer->targets.strangers);
	attachments_clear(&tracer->fold.attachments);
	/* The traces hold the unwinder's Java frames, which draw on the profile's pool. */
	profile_empty(tracer->targets.profile);
	unwinder_destroy(tracer->fold.unwinder);
	profile_destroy(tracer->targets.profile);
	symbolizer_destroy(tracer->symbolizer);
	modules_destroy(tracer->targets.modules);
	capture_destroy(tracer->capture);
	close_scoped(&tracer->targets.news);
	close_scoped(&tracer->epoll);
	free(tracer);
}

void tracer_limit_overhead(struct tracer *tracer, double max_overhead)
{
	tracer->options.max_overhead = max_overhead;
}

struct beginning {
	struct tracer *tracer;
	struct prices prices;
	char *words;
	size_t count;
};

static void begin(struct targets *targets, void *context)
{
	struct beginning *beginning = context;
	struct tracer *tracer = beginning->tracer;

	tracer->reported_prices = beginning->prices;
	tracer->began = now();
	for_each_target(target, targets) {
		if (!target->image ||
		    (++beginning->count > MAX_NAMED_TARGETS && tracer->options.match))
			continue;

		const struct image_facts *facts = &target->image->facts;
		const char *what = target->heap.wanted ? "no allocator found" : "pages only";
		SCOPED char *name = text_printable(facts->name), *before = beginning->words;

		beginning->words =
			xasprintf("%s%spid %d %s (%s)", before ?: "", before ? ", " : "",
				  facts->pid, name, *facts->allocators ? facts->allocators : what);
	}
}

/* Only for processes that were named. A command's children are traced, and a match finds its own.
 */
static void read_descendants(struct tracer *tracer)
{
	SCOPED pid_t *pids = NULL;
	size_t count = 0;

	for (size_t i = 0; !tracer->options.match && i < tracer->attached_count; i++)
		if (!tracer->attached[i]->is_ours)
			*APPEND(pids, count) = tracer->attached[i]->target->process.pid;
	tracer->descendants_at_start = descendants_read(pids, count);
	tracer->names_children = count;
}

char *tracer_begin(struct tracer *tracer)
{
	struct beginning beginning = { .tracer = tracer };

	if (tracer->options.capture.heap)
		beginning.prices = tracer->prices = prices_measure(tracer->capture);
	if (tracer->options.capture.heap && tracer->options.max_overhead > 0 &&
	    beginning.prices.of[EXPENSE_TRAP] <= 0)
		tracer->options.warn(error_new(
			"`allocbpf check` tells what this kernel lacks.",
			"the cost of probes cannot be measured, so --max-overhead has no effect"));
	read_descendants(tracer);
	drain_call(tracer->drain, begin, &beginning);
	if (!tracer->options.match)
		return beginning.words ?: xstrdup("a process that has just ended");

	SCOPED char *words = beginning.words;

	if (beginning.count > MAX_NAMED_TARGETS)
		return xasprintf("%s, %zu more, and any that come to match", words,
				 beginning.count - MAX_NAMED_TARGETS);
	return words ? xasprintf("%s, and any that come to match", words)
		     : xstrdup("any process that comes to match; none does yet");
}

int tracer_fd(const struct tracer *tracer)
{
	return tracer->epoll;
}

size_t tracer_target_count(const struct tracer *tracer)
{
	return tracer->attached_count;
}

static void note_stop(struct targets *targets, void *tracer)
{
	((struct tracer *)tracer)->stopped = now();
}

void tracer_stop(struct tracer *tracer)
{
	checking_correct_regions(tracer, 0);
	guarding_listen(tracer);
	for (size_t i = 0; i < tracer->attached_count; i++) {
		tracer->attached[i]->target->shared->tracing = 0;
		if (!tracer->attached[i]->heap.wanted)
			continue;
		guarding_review(tracer, tracer->attached[i], false);
		probing_count_dropped(tracer, tracer->attached[i]);
		overhead_watch(tracer, tracer->attached[i], false);
	}
	drain_call(tracer->drain, note_stop, tracer);
}

void tracer_detach(struct tracer *tracer)
{
	struct links links = { 0 };

	if (tracer->capture)
		capture_take_links(tracer->capture, &links);
	for (size_t i = 0; i < tracer->attached_count; i++)
		probing_take_links(tracer->attached[i], &links);
	everywhere_take_unused(tracer, &links);
	links_close(&links);
	guarding_finish(tracer);
}
