#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/tracer/internal.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/sysinfo.h>

static void withdraw_handles(void *fold)
{
	cache_clear(&((struct fold *)fold)->stack_traces);
}

static void watch(const struct tracer *tracer, int operation, int fd)
{
	epoll_ctl(tracer->epoll, operation, fd, &(struct epoll_event){ .events = EPOLLIN });
}

static struct error *start_draining(struct tracer *tracer)
{
	const struct plan *plan = &tracer->plan;
	const struct capture_options *capture = &tracer->options.capture;
	uint64_t random = now();

	tracer->targets.capture = tracer->capture;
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
	watch(tracer, EPOLL_CTL_ADD, tracer->targets.news);
	return drain_start(capture_ring(tracer->capture), &tracer->fold, &tracer->drain);
}

struct error *tracer_create(const struct tracer_options *options, struct tracer **out)
{
	struct tracer *tracer = NEW(struct tracer);

	tracer->options = *options;
	tracer->plan = plan_memory(&options->capture, options->max_memory, get_nprocs_conf());
	tracer->options.capture.sizes = tracer->plan.maps;
	tracer->epoll = epoll_create1(EPOLL_CLOEXEC);
	tracer->targets.news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	struct error *error = symbolizer_create(tracer->plan.names, &tracer->options.debug_sources, &tracer->symbolizer) ?:
			      capture_create(&tracer->options.capture, &tracer->capture) ?:
			      start_draining(tracer);

	if (error)
		tracer_destroy(tracer);
	else
		*out = tracer;
	return error;
}

static void destroy_attached(struct attached *attached)
{
	free(attached->mapped);
	free(attached->tried);
	free(attached);
}

void tracer_destroy(struct tracer *tracer)
{
	if (!tracer)
		return;
	tracer_detach(tracer);
	drain_stop(tracer->drain);
	for (size_t i = 0; i < tracer->attached_count; i++) {
		targets_remove(&tracer->targets, tracer->attached[i]->target);
		destroy_attached(tracer->attached[i]);
	}
	free(tracer->attached);
	units_deinit(tracer);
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
	const struct process *process;
	enum arrival arrival;
	struct heap_choice heap;
	struct target *target;
};

static void add_target(struct targets *targets, void *context)
{
	struct addition *addition = context;

	addition->target =
		targets_add(targets, addition->process, addition->arrival == ARRIVAL_FORK);
	targets->profile->losses.counts[LOSS_PROCESSES] += !addition->target;
	if (!addition->target)
		return;
	target_choose_heap(addition->target, addition->heap);
	addition->target->image->facts.from_start = addition->arrival == ARRIVAL_EXEC;
}

static struct attached *find_attached(const struct tracer *tracer, pid_t pid)
{
	for (size_t i = 0; i < tracer->attached_count; i++)
		if (tracer->attached[i]->target->process.pid == pid &&
		    !process_has_ended(&tracer->attached[i]->target->process))
			return tracer->attached[i];
	return NULL;
}

bool tracer_has(const struct tracer *tracer, pid_t pid)
{
	return find_attached(tracer, pid);
}

struct error *tracer_attach(struct tracer *tracer, const struct process *process,
			    enum arrival arrival)
{
	struct addition addition = { process, arrival, tracer->options.heap, NULL };

	if (tracer_has(tracer, process->pid))
		return NULL;
	drain_call(tracer->drain, add_target, &addition);
	if (!addition.target)
		return error_new("Trace fewer at once: each slows the probes of all the others.",
				 "cannot trace pid %d: %d processes are traced already",
				 process->pid, MAX_PROCESSES);

	struct attached *attached = NEW(struct attached);

	attached->target = addition.target;
	attached->heap = addition.heap;
	*APPEND(tracer->attached, tracer->attached_count) = attached;
	watch(tracer, EPOLL_CTL_ADD, attached->target->process.pidfd);

	/* Until heap events are let through, no probe can be late. */
	attached->held = true;

	struct error *error = probing_update(tracer, attached);

	if (!error && arrival == ARRIVAL_RUNNING && tracer->options.unit_function &&
	    !attached->counts_units)
		tracer->options.warn(error_new("Name a native function that is not inlined, and "
					       "install its debug symbols.",
					       "--per: pid %d has loaded no function '%s' yet",
					       process->pid, tracer->options.unit_function));
	attached->held = arrival != ARRIVAL_RUNNING;
	if (arrival != ARRIVAL_EXEC)
		reading_start_account(tracer, attached->target);
	attached->cost.time = now();
	attached->cost.cpu_time = process_cpu_time(process);
	attached->target->shared->tracing |= TRACING_HEAP;
	return error;
}

struct beginning {
	struct tracer *tracer;
	struct prices prices;
	char *words;
};

static void begin(struct targets *targets, void *context)
{
	struct beginning *beginning = context;
	struct tracer *tracer = beginning->tracer;

	tracer->prices = beginning->prices;
	tracer->began = now();
	for_each_target(target, targets) {
		if (!target->image)
			continue;

		const struct image_facts *facts = &target->image->facts;
		const char *what =
			tracer->options.capture.heap ? "no allocator found" : "pages only";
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
	return beginning.words ?: xstrdup("a process that has just ended");
}

int tracer_fd(const struct tracer *tracer)
{
	return tracer->epoll;
}

/* An exit comes as a record, unless the process ended just as it was added, or the ring was full.
 */
static void remove_target(struct targets *targets, void *context)
{
	struct target *target = context;

	if (target->image)
		target_end(targets, target, (struct ending){ .reason = END_UNKNOWN }, now());
	targets_remove(targets, target);
}

static void let_go(struct tracer *tracer, struct attached *attached)
{
	struct links links = { 0 };

	overhead_watch(tracer, attached, false);
	watch(tracer, EPOLL_CTL_DEL, attached->target->process.pidfd);
	drain_call(tracer->drain, remove_target, attached->target);
	probing_take_links(attached, &links);
	links_abandon(&links);
	destroy_attached(attached);
}

static void update_probes(struct tracer *tracer, struct attached *attached)
{
	struct error *error = probing_update(tracer, attached);

	/* For want of a thread, it is tried again. */
	if (error && error->number != ESRCH && process_live_thread(&attached->target->process))
		tracer->options.warn(error);
	else
		error_destroy(error);
}

void tracer_catch_up(struct tracer *tracer, pid_t pid, bool released)
{
	struct attached *attached = find_attached(tracer, pid);

	if (!attached)
		return;
	attached->held = true;
	update_probes(tracer, attached);
	attached->held = !released;
}

bool tracer_target_uses_ptrace(const struct tracer *tracer, pid_t pid)
{
	const struct attached *attached = find_attached(tracer, pid);

	return attached && attached->uses_ptrace;
}

void tracer_tend(struct tracer *tracer)
{
	size_t kept = 0;
	eventfd_t news;

	eventfd_read(tracer->targets.news, &news);
	for (size_t i = 0; i < tracer->attached_count; i++) {
		struct attached *attached = tracer->attached[i];
		const struct process *process = &attached->target->process;

		if (process_has_ended(process)) {
			let_go(tracer, attached);
			continue;
		}

		update_probes(tracer, attached);
		tracer->attached[kept++] = attached;
	}
	tracer->attached_count = kept;
}

struct rss_reading {
	struct target *target;
	uint64_t bytes;
};

static void note_rss(struct targets *targets, void *context)
{
	const struct rss_reading *reading = context;

	if (!reading->target->image)
		return;
	image_advance(reading->target->image, now());
	reading->target->image->facts.rss_bytes = reading->bytes;
}

void tracer_tick(struct tracer *tracer)
{
	for (size_t i = 0; i < tracer->attached_count; i++) {
		struct target *target = tracer->attached[i]->target;
		struct process_status status;

		update_probes(tracer, tracer->attached[i]);
		probing_count_dropped(tracer, tracer->attached[i]);
		overhead_watch(tracer, tracer->attached[i], true);
		/* Should it die, this is the last that is known. */
		if (process_read_status(&target->process, &status))
			drain_call(tracer->drain, note_rss,
				   &(struct rss_reading){ target, status.rss_bytes });
	}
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
	links_close(&links);
}
