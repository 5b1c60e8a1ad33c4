#include "user/capture/uprobes.h"

#include "user/base/files.h"
#include "user/base/memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/syscall.h>

#define PERF_UPROBE_TYPE "/sys/bus/event_source/devices/uprobe/type"

/* The part of union bpf_attr that creates a uprobe_multi link, which libbpf 1.1 cannot. */
struct multi_link {
	uint32_t program, target, attach_type, link_flags;
	uint64_t path, offsets, counter_offsets, cookies;
	uint32_t count;
	uint32_t flags;
	int32_t pid;
	uint32_t padding;
};

static int create_multi_link(struct multi_link *link)
{
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, link, sizeof(*link));
}

static const enum stage stage_of_kind[] = {
	[SITE_RESULT] = STAGE_RESULT,
	[SITE_GATE] = STAGE_GATE,
	[SITE_UNIT] = STAGE_UNIT,
};

static bool attach_multi(const struct uprobe_request *request, enum stage stage,
			 struct links *links)
{
	SCOPED uint64_t *offsets = NEW_ARRAY(uint64_t, request->site_count);
	SCOPED uint64_t *cookies = NEW_ARRAY(uint64_t, request->site_count);
	struct fd_path path = path_of_fd(request->file);
	struct multi_link link = {
		.program = request->programs[stage],
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)path.text,
		.offsets = (uintptr_t)offsets,
		.cookies = (uintptr_t)cookies,
		.pid = MAX(request->thread, 0),
	};

	for (size_t i = 0; i < request->site_count; i++) {
		if (stage_of_kind[request->sites[i].shape.kind] != stage)
			continue;
		offsets[link.count] = request->sites[i].file_offset;
		cookies[link.count++] = request->sites[i].shape.cookie;
	}
	return !link.count || links_add(links, create_multi_link(&link));
}

static uint32_t perf_uprobe_type(void)
{
	SCOPED_FILE FILE *file = fopen(PERF_UPROBE_TYPE, "re");
	char text[16];

	return file && fgets(text, sizeof(text), file) ? strtoul(text, NULL, 10) : UINT32_MAX;
}

static bool attach_perf(const struct uprobe_request *request, enum stage stage, struct links *links)
{
	struct fd_path path = path_of_fd(request->file);
	/* An event for all processes must name a CPU, but its program runs on any. */
	int cpu = request->thread == EVERY_PROCESS ? sched_getcpu() : -1;
	struct perf_event_attr event = {
		.type = perf_uprobe_type(),
		.size = sizeof(event),
		.uprobe_path = (uintptr_t)path.text,
	};

	for (size_t i = 0; i < request->site_count; i++) {
		const struct probe_site *site = &request->sites[i];
		LIBBPF_OPTS(bpf_link_create_opts, options,
			    .perf_event.bpf_cookie = site->shape.cookie);

		if (stage_of_kind[site->shape.kind] != stage)
			continue;
		event.probe_offset = site->file_offset;

		/* The link holds on to the event. */
		SCOPED_FD int fd = (int)syscall(SYS_perf_event_open, &event, request->thread, cpu,
						-1, PERF_FLAG_FD_CLOEXEC);

		if (fd < 0 || !links_add(links, bpf_link_create(request->programs[stage], fd,
								BPF_PERF_EVENT, &options)))
			return false;
	}
	return true;
}

struct error *uprobes_attach(const struct uprobe_request *request, struct links *links)
{
	bool (*attach)(const struct uprobe_request *, enum stage, struct links *) =
		request->backend == BACKEND_MULTI ? attach_multi : attach_perf;

	/* A thread of 0 would mean every process. */
	if (!request->thread)
		return error_new("Attach while it runs.", "the process has ended");
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		if (!attach(request, stage, links))
			return error_from_errno("The kernel needs CONFIG_UPROBE_EVENTS; --view "
						"pages works without.",
						"cannot place uprobes");
	return NULL;
}

int uprobes_load_empty(enum backend backend)
{
	const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = backend == BACKEND_MULTI ? ATTACH_UPROBE_MULTI : 0);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, "empty", "Dual MIT/GPL", return_zero,
			     ARRAY_SIZE(return_zero), &options);
}

/* A directory cannot be probed, so no link is made. Returns what the kernel objects to. */
static int try_link(pid_t pid)
{
	SCOPED_FD int program = uprobes_load_empty(BACKEND_MULTI);
	uint64_t offset = 0;
	struct multi_link link = {
		.program = program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t) "/",
		.offsets = (uintptr_t)&offset,
		.count = 1,
		.pid = pid,
	};

	return program < 0 || create_multi_link(&link) >= 0 ? 0 : errno;
}

/* A kernel with uprobe_multi objects to the path; one with the mended filter objects to a negative
 * pid even before that. */
bool uprobes_have_multi(void)
{
	return try_link(0) == EBADF && try_link(-1) == EINVAL;
}
