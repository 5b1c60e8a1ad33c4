/* usage: floor PID
 * The least that exact tracing can cost: allocbpf's own probes, with programs that do nothing.
 * Runs until it is killed. */
#include "user/allocators/detect.h"
#include "user/binary/module.h"
#include "user/capture/uprobes.h"
#include "user/process/maps.h"

#include <bpf/bpf.h>
#include <err.h>

struct floor {
	struct process process;
	struct uprobe_request request;
	struct links links;
};

static void require(struct error *error)
{
	if (error)
		errx(1, "%s", error->cause);
}

static void probe_allocator(struct floor *floor, const struct mapping *mapping)
{
	if (!mapping->executable || !mapping->inode)
		return;

	SCOPED_FD int file = mapping_open(&floor->process, mapping);
	struct allocator_probes probes;

	allocator_probes_find(file, mapping->path, &(struct allocator_choice){ 0 }, &probes);
	floor->request.file = file;
	floor->request.sites = probes.tuned.all;
	floor->request.site_count = probes.tuned.count;
	require(uprobes_attach(&floor->request, &floor->links));
	allocator_probes_deinit(&probes);
}

static void attach_empty_tracepoint(const char *name)
{
	const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						{ .code = BPF_JMP | BPF_EXIT } };
	int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "empty", "Dual MIT/GPL",
				    return_zero, ARRAY_SIZE(return_zero), NULL);

	if (bpf_raw_tracepoint_open(name, program) < 0)
		err(1, "cannot attach to %s", name);
}

int main(int argc, char **argv)
{
	enum backend backend = uprobes_have_multi() ? BACKEND_MULTI : BACKEND_PERF;
	int program = uprobes_load_empty(backend);
	struct floor floor = { .request = { backend, { program, program } } };

	if (argc != 2)
		errx(2, "usage: floor PID");
	require(process_open(&floor.process, (pid_t)strtol(argv[1], NULL, 10)));
	floor.request.thread = floor.process.pid;
	for_each_mapping(mapping, &floor.process)
		probe_allocator(&floor, mapping);
	attach_empty_tracepoint("sys_enter");
	attach_empty_tracepoint("sys_exit");
	fputs("floor: tracing\n", stderr);
	pause();
	return 0;
}
