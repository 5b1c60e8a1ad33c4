#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/tracer/internal.h"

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

static void watch(const struct tracer *tracer, int fd, struct attached *attached)
{
	epoll_ctl(tracer->epoll, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ .events = EPOLLIN, .data.ptr = attached });
}

/* A hit visits the links of all processes, so --all has one link for them all, unless a process
 * may have to be spared. */
static struct error *choose_reach(struct tracer *tracer)
{
	const struct tracer_options *options = &tracer->options;

	if (!options->match || !options->match->all || !options->heap.wanted ||
	    options->max_overhead > 0 || options->watcher.see)
		return NULL;
	return capture_anchor_of_all(tracer->capture, &tracer->anchor_of_all);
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
	tracer->targets.code_budget.limit = plan->code;
	tracer->targets.pages = tracer->options.capture.pages;
	tracer->targets.random = random_next(&random);
	tracer->targets.profile = profile_create(&(struct profile_options){
		.block_bytes = plan->blocks,
		.stack_bytes = plan->stacks,
		.region_bytes = plan->regions,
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
	tracer->fold = (struct fold){
		.observer = tracer->options.observer,
		.targets = &tracer->targets,
		.unwinder = unwinder_create(capture_rules(tracer->capture), plan->java),
		.attachments.budget.limit = plan->attachments,
		.stack_traces = capture_stack_traces(tracer->capture),
	};
	watch(tracer, tracer->targets.news, NULL);
	return drain_start(capture_ring(tracer->capture), &tracer->fold, &tracer->drain);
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
	tracer->plan =
		plan_memory(&tracer->options.capture, options->max_memory, get_nprocs_conf());
	if (options->match)
		tracer->plan.maps.processes =
			processes_within_file_limit(tracer->plan.maps.processes);
	tracer->options.capture.sizes = tracer->plan.maps;
	tracer->epoll = epoll_create1(EPOLL_CLOEXEC);
	tracer->targets.news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	struct error *error = symbolizer_create(tracer->plan.names, &tracer->options.debug_sources, &tracer->symbolizer) ?:
			      capture_create(&tracer->options.capture, &tracer->capture) ?:
			      choose_reach(tracer) ?: start_draining(tracer);

	if (error)
		tracer_destroy(tracer);
	else
		*out = tracer;
	return error;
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
	free(tracer->attached);
	free(tracer->everywhere);
	free(tracer->discovery.candidates);
	free(tracer->targets.slots);
	attachments_clear(&tracer->fold.attachments);
	profile_destroy(tracer->targets.profile); /* its traces hold the unwinder's Java frames */
	unwinder_destroy(tracer->fold.unwinder);
	symbolizer_destroy(tracer->symbolizer);
	modules_destroy(tracer->targets.modules);
	capture_destroy(tracer->capture);
	close_scoped(&tracer->targets.news);
	close_scoped(&tracer->epoll);
	free(tracer);
}

struct addition {
	const struct tracer *tracer;
	const struct process *process;
	enum arrival arrival;
	struct attached *attached;
};

static void add_target(struct targets *targets, void *context)
{
	const struct addition *addition = context;
	struct target *target =
		targets_add(targets, addition->process, addition->arrival == ARRIVAL_FORK);
	uint64_t began = addition->tracer->began;

	targets->profile->losses.counts[LOSS_PROCESSES] += !target;
	if (!target)
		return;
	addition->attached->target = target;
	target->attached = addition->attached;
	target_choose_heap(target, addition->attached->heap);
	target->image->facts.from_start = addition->arrival == ARRIVAL_EXEC;
	if (addition->arrival != ARRIVAL_RUNNING || !began)
		return;

	uint64_t age = process_age(addition->process);

	if (age < now() - began + PROCESS_AGE_ERROR)
		target->image->facts.untraced = age;
}

struct attached *tracer_find(const struct tracer *tracer, pid_t pid)
{
	for (size_t i = 0; i < tracer->attached_count; i++)
		if (tracer->attached[i]->target->process.pid == pid &&
		    !process_has_ended(&tracer->attached[i]->target->process))
			return tracer->attached[i];
	return NULL;
}

bool tracer_has(const struct tracer *tracer, pid_t pid)
{
	return tracer_find(tracer, pid);
}

bool tracer_target_uses_ptrace(const struct tracer *tracer, pid_t pid)
{
	const struct attached *attached = tracer_find(tracer, pid);

	return attached && attached->uses_ptrace;
}

static struct error *check_crowd(const struct tracer *tracer, pid_t pid)
{
	size_t probed = 0;

	for (size_t i = 0; i < tracer->attached_count; i++)
		probed += tracer->attached[i]->heap.wanted;
	if (probed < MAX_PROBED_PROCESSES || tracer->anchor_of_all.thread)
		return NULL;
	return error_new(
		"Trace fewer at once, or use --all: each slows the probes of all the others.",
		"no heap view of pid %d: %d processes have probes already", pid,
		MAX_PROBED_PROCESSES);
}

/* Until heap events are let through, no probe can be late. */
static struct error *place_first_probes(struct tracer *tracer, struct attached *attached)
{
	attached->held = true;

	struct error *error = attached->heap.wanted || attached->is_ours
				      ? probing_update(tracer, attached)
				      : NULL;

	attached->held = attached->is_ours;
	return error;
}

static void let_heap_events_through(struct tracer *tracer, struct attached *attached)
{
	if (!attached->heap.wanted)
		return;
	overhead_begin(tracer, attached);
	attached->target->shared->tracing |= TRACING_HEAP;
}

struct error *tracer_attach(struct tracer *tracer, const struct process *process,
			    enum arrival arrival)
{
	if (tracer_has(tracer, process->pid))
		return NULL;

	struct attached *attached = NEW(struct attached);
	struct error *crowd =
		tracer->options.heap.wanted ? check_crowd(tracer, process->pid) : NULL;

	attached->heap = crowd ? (struct heap_choice){ 0 } : tracer->options.heap;
	attached->is_ours = arrival != ARRIVAL_RUNNING;
	drain_call(tracer->drain, add_target,
		   &(struct addition){ tracer, process, arrival, attached });
	if (!attached->target) {
		free(attached);
		error_destroy(crowd);
		return error_new("Trace fewer at once: each slows the probes of all the others.",
				 "cannot trace pid %d: %u processes are traced already",
				 process->pid, tracer->plan.maps.processes);
	}
	attached->index = tracer->attached_count;
	*APPEND(tracer->attached, tracer->attached_count) = attached;
	watch(tracer, attached->target->process.pidfd, attached);

	struct error *error = place_first_probes(tracer, attached);

	if (crowd && !tracer->warned_of_crowd)
		tracer->options.warn(crowd);
	else
		error_destroy(crowd);
	tracer->warned_of_crowd |= crowd != NULL;
	if (!error && tracer->options.unit_function && !attached->counts_units &&
	    arrival == ARRIVAL_RUNNING && !tracer->options.match)
		tracer->options.warn(error_new("Name a native function that is not inlined, and "
					       "install its debug symbols.",
					       "--per: pid %d has loaded no function '%s' yet",
					       process->pid, tracer->options.unit_function));
	if (arrival != ARRIVAL_EXEC)
		reading_start_account(tracer, attached->target);
	let_heap_events_through(tracer, attached);
	return error;
}

static void restart_heap(struct targets *targets, void *context)
{
	const struct attached *attached = context;
	struct target *target = attached->target;

	if (target->image)
		image_restart_heap(target->image, now());
	target_choose_heap(target, attached->heap);
	/* BPF has handles for the stacks that have just gone. */
	__atomic_fetch_add(&target->shared->generation, 1, __ATOMIC_SEQ_CST);
}

static struct error *require_allocator(const struct attached *attached)
{
	for (size_t i = 0; i < attached->mapped_count; i++)
		if (module_landmarks(attached->mapped[i].module)->allocator.name)
			return NULL;
	return error_new(
		"Go has none, and a static program needs its symbols. Read the pages view.",
		"no allocator was found in pid %d", attached->target->process.pid);
}

struct error *tracer_choose_heap(struct tracer *tracer, pid_t pid, struct heap_choice heap)
{
	struct attached *attached = tracer_find(tracer, pid);

	if (!attached)
		return error_new("Attach while it runs.", "process %d has ended", pid);
	if (attached->heap.wanted)
		probing_give_up(tracer, attached);

	struct error *error = heap.wanted ? check_crowd(tracer, pid) : NULL;

	if (error || !heap.wanted)
		return error;
	attached->heap = heap;
	attached->too_hot = false;
	drain_call(tracer->drain, restart_heap, attached);
	error = place_first_probes(tracer, attached) ?: require_allocator(attached);
	if (error)
		probing_give_up(tracer, attached);
	else
		reading_start_account(tracer, attached->target);
	let_heap_events_through(tracer, attached);
	return error;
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

	tracer->prices = beginning->prices;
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

char *tracer_begin(struct tracer *tracer)
{
	struct beginning beginning = { .tracer = tracer };

	if (tracer->options.capture.heap)
		beginning.prices = prices_measure(tracer->capture);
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
	for (size_t i = 0; i < tracer->attached_count; i++) {
		tracer->attached[i]->target->shared->tracing = 0;
		if (!tracer->attached[i]->heap.wanted)
			continue;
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
}
