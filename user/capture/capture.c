#include "user/capture/capture.h"

#include "bpf/runtimes/table.h"
#include "user/capture/cpu_clock.h"
#include "user/capture/kernel.h"
#include "user/capture/loading.h"

#include "allocbpf.skel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>

struct shared_array {
	void *memory;
	size_t bytes;
};

struct capture {
	struct capture_options options;
	enum backend usual_backend;
	/* A program is loaded for one back end. The other's are loaded when a process needs them.
	 */
	struct programs *programs[BACKEND_COUNT];
	struct programs *first; /* has the tracepoints, and owns the maps */
	struct links tracepoints;
	struct ring *ring;
	struct shared_array processes, layouts, rules, stack_traces, sampled_blocks;
};

/* Room for nearly one open call for each thread that there is room for. */
static uint32_t call_buckets(const struct map_sizes *sizes)
{
	return howmany(sizes->threads, 8);
}

uint64_t map_sizes_bytes(const struct map_sizes *sizes)
{
	const uint64_t kernel_stack_bytes = (MAX_KERNEL_FRAMES + 4) * sizeof(uint64_t);
	const uint64_t small_maps = 128 * KIB, slot_entry = 128;
	/* The kernel keeps two pointers to each page of the ring. */
	uint64_t ring = sizes->ring_bytes + sizes->ring_bytes / page_bytes() * 2 * sizeof(void *);

	return ring + small_maps +
	       sizes->processes * (sizeof(struct traced_process) +
				   RUNTIME_COUNT * sizeof(union published_layout) + slot_entry) +
	       ((uint64_t)sizes->rule_buckets + sizes->stack_buckets) *
		       sizeof(struct cache_bucket) +
	       sizes->threads * sizeof(struct traced_thread) +
	       call_buckets(sizes) * sizeof(struct call_bucket) +
	       sizes->walkers * sizeof(struct walker) + sizes->kernel_stacks * kernel_stack_bytes +
	       sizes->sampled_buckets * sizeof(struct sampled_blocks);
}

static void configure(struct programs *programs, const struct capture_options *options,
		      enum backend backend)
{
	const struct map_sizes *sizes = &options->sizes;

	programs->rodata->settings = (struct settings){
		.min_size = options->min_size,
		.max_size = options->max_size,
		.ring_bytes = sizes->ring_bytes,
		.rule_mask = sizes->rule_buckets - 1,
		.stack_mask = sizes->stack_buckets - 1,
		.thread_mask = sizes->threads - 1,
		.call_mask = call_buckets(sizes) - 1,
		.walker_count = sizes->walkers,
		.pid_namespace = kernel_pid_namespace(),
		.sample_rate = MAX(options->sample_rate, 1),
		.page_shift = __builtin_ctzll(page_bytes()),
		.backend = backend,
		.frame_pointers = options->frame_pointers,
		.samples = options->samples,
		.timed = options->timed,
		.announces = options->announces,
	};
	bpf_map__set_max_entries(programs->maps.ring, sizes->ring_bytes);
	bpf_map__set_max_entries(programs->maps.process_slots, sizes->processes);
	bpf_map__set_max_entries(programs->maps.processes, sizes->processes);
	bpf_map__set_max_entries(programs->maps.runtime_layouts, sizes->processes * RUNTIME_COUNT);
	bpf_map__set_max_entries(programs->maps.threads, sizes->threads);
	bpf_map__set_max_entries(programs->maps.open_calls, call_buckets(sizes));
	bpf_map__set_max_entries(programs->maps.walkers, sizes->walkers);
	bpf_map__set_value_size(programs->maps.rules,
				sizes->rule_buckets * sizeof(struct cache_bucket));
	bpf_map__set_value_size(programs->maps.stack_traces,
				sizes->stack_buckets * sizeof(struct cache_bucket));
	bpf_map__set_max_entries(programs->maps.sampled_blocks, sizes->sampled_buckets);
	bpf_map__set_max_entries(programs->maps.kernel_stacks, sizes->kernel_stacks);
}

static bool is_uprobe(const struct bpf_program *program)
{
	return bpf_program__type(program) == BPF_PROG_TYPE_KPROBE;
}

static bool is_tracepoint(const struct bpf_program *program)
{
	return bpf_program__type(program) == BPF_PROG_TYPE_TRACING;
}

/* Each takes the verifier tens of milliseconds. */
static bool is_needed(const struct capture *capture, const struct programs *programs,
		      const struct bpf_program *program)
{
	const struct capture_options *options = &capture->options;

	if (is_tracepoint(program))
		return !capture->first;
	if (program == programs->progs.clock_sample)
		return !capture->first && options->timed;
	if (program == programs->progs.gate_event)
		return options->gates;
	return program == programs->progs.unit_of_work ? options->counts_units : options->heap;
}

/* The settings are frozen once loaded, and an array of programs is tied to one back end. */
static void share_maps(struct programs *programs, const struct programs *owner)
{
	struct bpf_map *map, *original = NULL;

	bpf_object__for_each_map(map, programs->obj) {
		original = bpf_object__next_map(owner->obj, original);
		if (map != programs->maps.rodata && bpf_map__type(map) != BPF_MAP_TYPE_PROG_ARRAY)
			bpf_map__reuse_fd(map, bpf_map__fd(original));
	}
}

static struct error *load(struct capture *capture, enum backend backend)
{
	struct programs *programs = programs__open();
	struct bpf_program *program;

	if (!programs)
		return loading_error("the BPF programs");
	configure(programs, &capture->options, backend);
	if (capture->first)
		share_maps(programs, capture->first);
	bpf_object__for_each_program(program, programs->obj) {
		bpf_program__set_autoload(program, is_needed(capture, programs, program));
		if (is_uprobe(program) && backend == BACKEND_MULTI)
			bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
		if (capture->options.verbose)
			bpf_program__set_log_level(program, 4); /* the verifier's summary */
	}
	if (programs__load(programs)) {
		struct error *error = loading_error("the BPF programs");

		programs__destroy(programs);
		return error;
	}
	capture->programs[backend] = programs;
	malloc_trim(0); /* libbpf has read all of the kernel's BTF */
	return NULL;
}

static struct error *share(const struct bpf_map *map, struct shared_array *array)
{
	size_t bytes = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (memory == MAP_FAILED)
		return error_from_errno("Lower --max-memory.", "cannot map %s", bpf_map__name(map));
	*array = (struct shared_array){ memory, bytes };
	return NULL;
}

static struct error *attach_tracepoints(struct capture *capture)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, capture->first->obj)
		if (is_tracepoint(program) &&
		    !links_attach_tracepoint(&capture->tracepoints, program))
			return error_from_errno("The kernel needs CONFIG_FTRACE_SYSCALLS.",
						"cannot attach to %s",
						bpf_program__section_name(program));
	return capture->options.timed
		       ? cpu_clock_attach(bpf_program__fd(capture->first->progs.clock_sample),
					  &capture->tracepoints)
		       : NULL;
}

static struct error *start(struct capture *capture)
{
	const char *forced = getenv("ALLOCBPF_UPROBES");
	bool use_perf = (forced && !strcmp(forced, "perf")) || !uprobes_have_multi();

	capture->usual_backend = use_perf ? BACKEND_PERF : BACKEND_MULTI;

	struct error *error = load(capture, capture->usual_backend);

	if (error)
		return error;

	struct programs *first = capture->first = capture->programs[capture->usual_backend];

	return share(first->maps.processes, &capture->processes) ?:
	       share(first->maps.runtime_layouts, &capture->layouts) ?:
	       share(first->maps.rules, &capture->rules) ?:
	       share(first->maps.stack_traces, &capture->stack_traces) ?:
	       share(first->maps.sampled_blocks, &capture->sampled_blocks) ?:
	       ring_open(bpf_map__fd(first->maps.ring), capture->options.sizes.ring_bytes,
			 &first->bss->reader, &capture->ring) ?:
	       attach_tracepoints(capture);
}

struct error *capture_create(const struct capture_options *options, struct capture **out)
{
	struct capture *capture = NEW(struct capture);

	capture->options = *options;
	loading_listen(options->verbose);

	struct error *error = kernel_check_privileges() ?: kernel_check_btf() ?: start(capture);

	if (error)
		capture_destroy(capture);
	else
		*out = capture;
	return error;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	links_close(&capture->tracepoints);
	ring_close(capture->ring);
	munmap(capture->processes.memory, capture->processes.bytes);
	munmap(capture->layouts.memory, capture->layouts.bytes);
	munmap(capture->rules.memory, capture->rules.bytes);
	munmap(capture->stack_traces.memory, capture->stack_traces.bytes);
	munmap(capture->sampled_blocks.memory, capture->sampled_blocks.bytes);
	for (enum backend backend = 0; backend < BACKEND_COUNT; backend++)
		programs__destroy(capture->programs[backend]);
	free(capture);
}

struct ring *capture_ring(const struct capture *capture)
{
	return capture->ring;
}

struct cache capture_rules(const struct capture *capture)
{
	return (struct cache){ capture->rules.memory, capture->options.sizes.rule_buckets - 1 };
}

struct cache capture_stack_traces(const struct capture *capture)
{
	return (struct cache){ capture->stack_traces.memory,
			       capture->options.sizes.stack_buckets - 1 };
}

volatile struct traced_process *capture_process(const struct capture *capture, uint32_t slot)
{
	return (struct traced_process *)capture->processes.memory + slot;
}

union published_layout *capture_layouts(const struct capture *capture, uint32_t slot)
{
	return (union published_layout *)capture->layouts.memory + (size_t)slot * RUNTIME_COUNT;
}

void capture_add_process(struct capture *capture, uint32_t slot, pid_t pid,
			 uint64_t first_generation)
{
	memset(capture_layouts(capture, slot), 0, RUNTIME_COUNT * sizeof(union published_layout));
	*capture_process(capture, slot) =
		(struct traced_process){ .generation = first_generation, .tracing = TRACING_LIFE };
	/* The map is preallocated, with an entry for each slot. */
	bpf_map_update_elem(bpf_map__fd(capture->first->maps.process_slots), &pid, &slot, BPF_ANY);
}

void capture_want_name(struct capture *capture, const char *name, uint64_t bytes)
{
	int names = bpf_map__fd(capture->first->maps.wanted_names);
	uint32_t pages = bytes / page_bytes();
	char key[THREAD_NAME_SIZE] = "";

	memcpy(key, name, strnlen(name, sizeof(key) - 1));
	if (bytes)
		bpf_map_update_elem(names, key, &pages, BPF_ANY);
	else
		bpf_map_delete_elem(names, key);
}

void capture_forget_samples(struct capture *capture, uint32_t slot)
{
	struct sampled_blocks *buckets = capture->sampled_blocks.memory;

	if (!capture_process(capture, slot)->sample_bytes)
		return;
	for (uint32_t i = 0; i < capture->options.sizes.sampled_buckets; i++)
		sampled_blocks_forget(&buckets[i], slot);
}

void capture_remove_process(struct capture *capture, uint32_t slot, pid_t pid)
{
	int slots = bpf_map__fd(capture->first->maps.process_slots);
	uint32_t current;

	capture_process(capture, slot)->tracing = 0;
	capture_forget_samples(capture, slot);
	if (!bpf_map_lookup_elem(slots, &pid, &current) && current == slot)
		bpf_map_delete_elem(slots, &pid);
}

struct error *capture_choose_anchor(const struct capture *capture, const struct process *process,
				    struct anchor *anchor)
{
	struct process_status status;

	*anchor = (struct anchor){ .thread = process_live_thread(process) };
	anchor->backend = anchor->thread == process->pid ? capture->usual_backend : BACKEND_PERF;
	if (!anchor->thread || !process_read_status(process, &status)) {
		errno = ESRCH;
		return error_from_errno("Attach while it runs.", "cannot probe process %d",
					process->pid);
	}
	anchor->needs_plain_sites = capture->options.frame_pointers || status.has_shadow_stack;
	return NULL;
}

struct anchor capture_anchor_of_all(const struct capture *capture)
{
	return (struct anchor){ EVERY_PROCESS, capture->usual_backend,
				capture->options.frame_pointers || kernel_has_shadow_stacks() };
}

struct error *capture_probe(struct capture *capture, struct anchor anchor, int file,
			    const struct probe_site *sites, size_t site_count, struct links *links)
{
	struct error *error =
		capture->programs[anchor.backend] ? NULL : load(capture, anchor.backend);

	if (error)
		return error;

	const struct programs *programs = capture->programs[anchor.backend];
	struct uprobe_request request = {
		.backend = anchor.backend,
		.programs = {
			[STAGE_ENTER] = bpf_program__fd(programs->progs.heap_enter),
			[STAGE_RESULT] = bpf_program__fd(programs->progs.heap_result),
			[STAGE_GATE] = bpf_program__fd(programs->progs.gate_event),
			[STAGE_UNIT] = bpf_program__fd(programs->progs.unit_of_work),
		},
		.thread = anchor.thread,
		.file = file,
		.sites = sites,
		.site_count = site_count,
	};

	return uprobes_attach(&request, links);
}

enum backend capture_usual_backend(const struct capture *capture)
{
	return capture->usual_backend;
}

void capture_take_links(struct capture *capture, struct links *links)
{
	links_take(links, &capture->tracepoints);
}

size_t capture_kernel_stack(const struct capture *capture, int32_t id,
			    __u64 frames[MAX_KERNEL_FRAMES])
{
	size_t depth = 0;

	if (bpf_map_lookup_elem(bpf_map__fd(capture->first->maps.kernel_stacks), &id, frames))
		return 0;
	while (depth < MAX_KERNEL_FRAMES && frames[depth])
		depth++;
	return depth;
}

uint64_t capture_drops(const struct capture *capture)
{
	return capture->first->bss->reader.drops;
}

uint64_t capture_skipped_runs(const struct capture *capture)
{
	struct bpf_program *program;
	uint64_t skipped = 0;

	bpf_object__for_each_program(program, capture->first->obj) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (is_tracepoint(program) &&
		    !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			skipped += info.recursion_misses;
	}
	return skipped;
}
