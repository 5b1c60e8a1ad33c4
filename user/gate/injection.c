#include "user/gate/injection.h"

#include "bpf/abi/gate.h"
#include "user/gate/eh_frame.h"
#include "user/gate/inside/layout.h"
#include "user/gate/resumed_wait.h"
#include "user/remote/pause.h"
#include "user/remote/refusal.h"
#include "user/remote/remote_call.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define MAX_ATTEMPTS 8
#define SPACE_PER_DETOUR 1024 /* ample, and only for choosing a place */
#define SPACE_FOR_THE_REST (16 * KIB)

#define STATE_BYTES sizeof(struct gate_state)
#define MARK (GATE_MAPPING_MARK << 32)
#define UNKNOWN(argument) (1 << (argument))

enum { MAP_STATE, WIPE_ON_FORK, NO_HUGE_PAGES, UNMAP_STATE, CREATE_FILE, MAP_FILE_NEAR };

/* clang-format off */
static const struct system_call calls[] = {
	[MAP_STATE] = { "mmap", SYS_mmap,
		{ 0, STATE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, MARK | UINT32_MAX }, 0 },
	[WIPE_ON_FORK] = { "madvise", SYS_madvise, { 0, offsetof(struct gate_state, persistent), MADV_WIPEONFORK }, UNKNOWN(0) },
	[NO_HUGE_PAGES] = { "madvise", SYS_madvise, { 0, STATE_BYTES, MADV_NOHUGEPAGE }, UNKNOWN(0) },
	[UNMAP_STATE] = { "munmap", SYS_munmap, { 0, STATE_BYTES }, UNKNOWN(0) },
	[CREATE_FILE] = { "memfd_create", SYS_memfd_create, { 0, MFD_CLOEXEC }, UNKNOWN(0) },
	[MAP_FILE_NEAR] = { "mmap", SYS_mmap,
		{ 0, 0, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED_NOREPLACE }, UNKNOWN(0) | UNKNOWN(1) | UNKNOWN(4) },
};
/* clang-format on */

/* NEAR is the allocator if it is the gate that has no space, and NULL if it is the stub. */
static struct error *no_space(const struct injection *injection, const struct mapped_module *near)
{
	pid_t pid = injection->process->pid;

	if (memory_is_gone(injection->memory))
		return error_process_gone(injection->process);
	return near ? refusal("pid %d has no free address within reach of %s", pid,
			      near->module->name.path)
		    : refusal("pid %d has no %d spare bytes after its code", pid, STUB_BYTES);
}

static struct gate_file build_file(const struct injection *injection, struct placement *placement,
				   unsigned attempt)
{
	SCOPED_ELF Elf *elf = elf_file_open(injection->allocator->module->fd);
	size_t size = SPACE_FOR_THE_REST + injection->detours->count * SPACE_PER_DETOUR +
		      eh_frame_table_bytes(elf);

	placement->address =
		free_space_near(injection->process, injection->allocator, size, attempt);
	return gate_file_build(elf, injection->detours, placement);
}

/* The program comes first. Any other library could be unloaded under the stub. */
static uint64_t find_stub_space(const struct injection *injection)
{
	for (size_t i = 0; i < injection->module_count; i++) {
		const struct mapped_module *mapped = &injection->modules[i];
		uint64_t space =
			!i || module_known_symbols(mapped->module)->is_dynamic_linker
				? free_space_after_code(injection->memory, mapped, STUB_BYTES)
				: 0;

		if (space && maps_code_inode(injection->process, space))
			return space;
	}
	return free_space_after_vdso(injection->process, injection->memory, STUB_BYTES);
}

static struct error *mapping_obstacle(pid_t thread)
{
	return remote_call_obstacle(thread, calls, ARRAY_SIZE(calls));
}

struct error *injection_obstacle(const struct injection *injection)
{
	struct placement placement = injection->placement;
	SCOPED struct gate_header *file = build_file(injection, &placement, 0).header;

	if (!file || !placement.address)
		return no_space(injection, injection->allocator);
	if (!find_stub_space(injection))
		return no_space(injection, NULL);
	return pause_one_obstacle(injection->process, mapping_obstacle);
}

/* NULL unless RESULT is a failure. */
static struct error *failure(const struct injection *injection, long result, const char *what)
{
	if (result >= 0)
		return NULL;
	errno = (int)-result;
	return error_from_errno(WITHOUT_FAST, "pid %d cannot %s its gate", injection->process->pid,
				what);
}

static long call_on_state(struct remote_call *remote, struct system_call call, uint64_t state)
{
	call.arguments[0] = state;
	return remote_call_make(remote, call);
}

static struct error *map_state(struct injection *injection, struct remote_call *remote)
{
	long state = remote_call_make(remote, calls[MAP_STATE]);

	if (state < 0)
		return failure(injection, state, "map memory for");
	injection->placement.state = state;
	call_on_state(remote, calls[NO_HUGE_PAGES], state); /* the kernel may have none */
	return failure(injection, call_on_state(remote, calls[WIPE_ON_FORK], state),
		       "keep its children out of");
}

/* The file is whole before it is mapped, so a gate that is found can be used. */
static struct error *map_file(struct injection *injection, struct remote_call *remote)
{
	long result = remote_call_make(remote, calls[CREATE_FILE]);
	SCOPED char *path = xasprintf("/proc/%d/fd/%ld", remote->thread, result);
	SCOPED_FD int fd = result < 0 ? -1 : open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
	struct system_call call = calls[MAP_FILE_NEAR];

	/* Only a memfd has seals: another thread could have put any file in its place. */
	if (fd < 0 || fcntl(fd, F_GET_SEALS) < 0)
		return failure(injection, result < 0 ? result : -errno, "create a file for");
	result = -EEXIST;
	for (unsigned attempt = 0; result == -EEXIST && attempt < MAX_ATTEMPTS; attempt++) {
		struct gate_file file = build_file(injection, &injection->placement, attempt);
		SCOPED void *bytes = file.header;

		if (!bytes || !injection->placement.address)
			return no_space(injection, injection->allocator);
		call.arguments[0] = injection->placement.address;
		call.arguments[1] = file.size;
		call.arguments[4] = MARK | remote->file;
		result = pwrite(fd, bytes, file.size, 0) == (ssize_t)file.size
				 ? remote_call_make(remote, call)
				 : -ENOSPC;
	}
	return failure(injection, result, "map");
}

static struct error *borrow_thread_and_map(struct pause *pause, struct injection *injection)
{
	struct remote_call remote = { .memory = injection->memory };
	struct error *error = pause_one(pause, mapping_obstacle, &remote.thread);

	if (error)
		return error;
	if (!(remote.stub = find_stub_space(injection)))
		return no_space(injection, NULL);
	if (!remote_call_begin(&remote, GATE_NAME))
		return cannot_write_code(injection->process);

	bool needs_state = !injection->placement.state;

	error = (needs_state ? map_state(injection, &remote) : NULL)
			?: map_file(injection, &remote);
	if (error && needs_state && injection->placement.state)
		call_on_state(&remote, calls[UNMAP_STATE], injection->placement.state);
	remote_call_end(&remote);
	return error;
}

static struct error *inject(struct pause *pause, void *context)
{
	struct injection *injection = context;
	struct error *error = borrow_thread_and_map(pause, injection);

	wait_resume(pause_interrupted_wait(pause), injection->process);
	return error;
}

struct error *injection_run(struct injection injection)
{
	return pause_run(injection.process, inject, &injection);
}
