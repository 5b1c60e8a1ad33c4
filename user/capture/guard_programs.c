#include "user/capture/guard_programs.h"

#include "bpf/abi/state.h"
#include "user/base/memory.h"
#include "user/capture/kernel.h"
#include "user/capture/links.h"
#include "user/capture/loading.h"

#include "guard.skel.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <malloc.h>
#include <stdatomic.h>
#include <sys/mman.h>

#define REMEDY "Use --view pages, which needs no guard."

struct guard_programs {
	struct guard_skeleton *skeleton;
	struct links links;
	_Atomic int lookup_link; /* or -1 */
	struct doorbell call_doorbell;
};

static bool map_doorbell(struct doorbell *doorbell, int fd)
{
	void *consumed = mmap(NULL, page_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	void *produced = mmap(NULL, page_bytes(), PROT_READ, MAP_SHARED, fd, (off_t)page_bytes());

	*doorbell = (struct doorbell){ fd, consumed, produced };
	return consumed != MAP_FAILED && produced != MAP_FAILED;
}

/* The headers that the programs share with allocbpf's others declare maps that these never use. */
static void leave_out_other_maps(struct guard_skeleton *skeleton)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, skeleton->obj)
		bpf_map__set_autocreate(map, bpf_map__is_internal(map) ||
						     map == skeleton->maps.patched_processes ||
						     map == skeleton->maps.call_doorbell ||
						     map == skeleton->maps.trap_doorbells);
}

/* While the tracepoint is on, older kernels format the path of a cgroup for it, under a global lock
 * and with interrupts off. They do that for the whole machine and before any program runs, on some
 * at every page fault. The path is one more argument, after the tracepoint's own data, the address
 * space and whether it is locked for writing. */
static bool is_lookup_tracepoint_cheap(void)
{
	const int arguments_without_path = 3;
	struct btf *btf = btf__load_vmlinux_btf();
	int id = btf ? btf__find_by_name_kind(btf, "btf_trace_mmap_lock_start_locking",
					      BTF_KIND_TYPEDEF)
		     : -1;
	bool is_cheap = false;

	if (id > 0) {
		const struct btf_type *pointer = btf__type_by_id(btf, btf__resolve_type(btf, id));

		is_cheap = btf_vlen(btf__type_by_id(btf, pointer->type)) == arguments_without_path;
	}
	btf__free(btf);
	return is_cheap;
}

struct error *guard_programs_load(bool verbose, struct guard_programs **out)
{
	loading_listen(verbose);

	struct guard_skeleton *skeleton = guard_skeleton__open();

	if (!skeleton)
		return loading_error("the guard's BPF programs");

	SCOPED struct guard_programs *programs = NEW(struct guard_programs);

	programs->skeleton = skeleton;
	programs->lookup_link = -1;
	skeleton->rodata->settings.pid_namespace = kernel_pid_namespace();
	skeleton->rodata->settings.page_shift = __builtin_ctzll(page_bytes());
	leave_out_other_maps(skeleton);
	bpf_program__set_autoload(skeleton->progs.guard_lookup, is_lookup_tracepoint_cheap());
	bpf_map__set_max_entries(skeleton->maps.trap_doorbells, libbpf_num_possible_cpus());
	if (guard_skeleton__load(skeleton) ||
	    !map_doorbell(&programs->call_doorbell, bpf_map__fd(skeleton->maps.call_doorbell)))
		return loading_error("the guard's BPF programs");
	malloc_trim(0); /* libbpf has read all of the kernel's BTF */
	*out = programs;
	programs = NULL;
	return NULL;
}

struct error *guard_programs_attach(struct guard_programs *programs)
{
	struct bpf_program *program;

	if (programs->links.count)
		return NULL;
	bpf_object__for_each_program(program, programs->skeleton->obj)
		if (program != programs->skeleton->progs.guard_lookup &&
		    !links_attach_tracepoint(&programs->links, program))
			return error_from_errno(REMEDY, "cannot attach to %s",
						bpf_program__section_name(program));
	return NULL;
}

void guard_programs_detach(struct guard_programs *programs)
{
	links_close(&programs->links);
	guard_programs_ignore_lookups(programs);
}

bool guard_programs_can_watch_lookups(const struct guard_programs *programs)
{
	return bpf_program__autoload(programs->skeleton->progs.guard_lookup);
}

void guard_programs_watch_lookups(struct guard_programs *programs)
{
	int program = bpf_program__fd(programs->skeleton->progs.guard_lookup);
	int link = programs->lookup_link < 0 ? bpf_raw_tracepoint_open(NULL, program) : -1;

	if (link >= 0)
		programs->lookup_link = link;
}

void guard_programs_ignore_lookups(struct guard_programs *programs)
{
	int link = atomic_exchange(&programs->lookup_link, -1);

	close_scoped(&link);
}

struct guard_state *guard_programs_state(const struct guard_programs *programs)
{
	return &programs->skeleton->bss->guard;
}

const struct doorbell *guard_programs_call_doorbell(const struct guard_programs *programs)
{
	return &programs->call_doorbell;
}

struct error *guard_programs_add_trap_doorbell(struct guard_programs *programs, int cpu,
					       struct doorbell *doorbell)
{
	int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "trap_bell", 0, 0, page_bytes(), NULL);

	if (fd >= 0 && map_doorbell(doorbell, fd) &&
	    !bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.trap_doorbells), &cpu, &fd,
				 BPF_ANY))
		return NULL;
	return error_from_errno(REMEDY, "cannot create the guard's ring for CPU %d", cpu);
}

static int patched_processes_fd(const struct guard_programs *programs)
{
	return bpf_map__fd(programs->skeleton->maps.patched_processes);
}

bool patched_get(const struct guard_programs *programs, pid_t pid, struct patched_process *patched)
{
	return !bpf_map_lookup_elem(patched_processes_fd(programs), &pid, patched);
}

bool patched_put(struct guard_programs *programs, pid_t pid, const struct patched_process *patched)
{
	return !bpf_map_update_elem(patched_processes_fd(programs), &pid, patched, BPF_ANY);
}

void patched_replace(struct guard_programs *programs, pid_t pid,
		     const struct patched_process *patched)
{
	bpf_map_update_elem(patched_processes_fd(programs), &pid, patched, BPF_EXIST);
}

void patched_remove(struct guard_programs *programs, pid_t pid)
{
	bpf_map_delete_elem(patched_processes_fd(programs), &pid);
}

/* In batches, as going from key to key starts over whenever the last has been removed. */
size_t patched_list(const struct guard_programs *programs, pid_t **pids)
{
	enum { BATCH = 256 };
	SCOPED struct patched_process *values = NEW_ARRAY(struct patched_process, BATCH);
	pid_t keys[BATCH];
	uint32_t position, *from = NULL;
	size_t total = 0;

	*pids = NULL;
	for (int failed = 0; !failed; from = &position) {
		uint32_t count = BATCH;

		failed = bpf_map_lookup_batch(patched_processes_fd(programs), from, &position, keys,
					      values, &count, NULL);
		for (uint32_t i = 0; i < count && (!failed || failed == -ENOENT); i++)
			*APPEND(*pids, total) = keys[i];
	}
	return total;
}
