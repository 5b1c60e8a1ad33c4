#include "user/gate/mounting.h"

#include "bpf/abi/gate.h"
#include "user/gate/eh_frame.h"
#include "user/gate/errand.h"
#include "user/gate/inside/layout.h"
#include "user/gate/pause.h"
#include "user/gate/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define MAX_ATTEMPTS 8
#define ROOM_PER_DETOUR 1024 /* ample, and only for choosing a place */
#define ROOM_FOR_THE_REST (16 * KIB)

#define STATE_BYTES sizeof(struct gate_state)
#define MARK (GATE_MAPPING_MARK << 32)
#define UNKNOWN(argument) (1 << (argument))

enum { MAP_STATE, WIPE_ON_FORK, NO_HUGE_PAGES, UNMAP_STATE, CREATE_FILE, MAP_FILE_NEAR };

/* clang-format off */
static const struct system_call calls[] = {
	[MAP_STATE] = { "mmap", SYS_mmap,
		{ 0, STATE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, MARK | UINT32_MAX }, 0 },
	[WIPE_ON_FORK] = { "madvise", SYS_madvise, { 0, offsetof(struct gate_state, lasting), MADV_WIPEONFORK }, UNKNOWN(0) },
	[NO_HUGE_PAGES] = { "madvise", SYS_madvise, { 0, STATE_BYTES, MADV_NOHUGEPAGE }, UNKNOWN(0) },
	[UNMAP_STATE] = { "munmap", SYS_munmap, { 0, STATE_BYTES }, UNKNOWN(0) },
	[CREATE_FILE] = { "memfd_create", SYS_memfd_create, { 0, MFD_CLOEXEC }, UNKNOWN(0) },
	[MAP_FILE_NEAR] = { "mmap", SYS_mmap,
		{ 0, 0, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED_NOREPLACE }, UNKNOWN(0) | UNKNOWN(1) | UNKNOWN(4) },
};
/* clang-format on */

static struct gate_file build_file(const struct mounting *mounting, struct placement *placement,
				   unsigned attempt)
{
	SCOPED_ELF Elf *elf = elf_file_open(mounting->allocator->module->fd);
	size_t size = ROOM_FOR_THE_REST + mounting->detours->count * ROOM_PER_DETOUR +
		      eh_frame_table_bytes(elf);

	placement->address = room_near(mounting->process, mounting->allocator, size, attempt);
	return gate_file_build(elf, mounting->detours, placement);
}

static struct error *no_room(const struct mounting *mounting)
{
	if (memory_is_gone(mounting->memory))
		return process_slipped_away(mounting->process);
	return refusal("pid %d has no free address within reach of %s", mounting->process->pid,
		       mounting->allocator->module->name.path);
}

/* The program comes first. Any other library could be unloaded under the stub. */
static uint64_t find_stub_room(const struct mounting *mounting)
{
	for (size_t i = 0; i < mounting->module_count; i++) {
		const struct mapped_module *mapped = &mounting->modules[i];
		uint64_t room = !i || module_known_symbols(mapped->module)->is_dynamic_linker
					? room_after_code(mounting->memory, mapped, STUB_BYTES)
					: 0;

		if (room && room_code_inode(mounting->process, room))
			return room;
	}
	return room_after_vdso(mounting->process, mounting->memory, STUB_BYTES);
}

static struct error *no_stub_room(const struct mounting *mounting)
{
	if (memory_is_gone(mounting->memory))
		return process_slipped_away(mounting->process);
	return refusal("pid %d has no %d spare bytes after its code", mounting->process->pid,
		       STUB_BYTES);
}

static struct error *mapping_obstacle(pid_t thread)
{
	return errand_obstacle(thread, calls, ARRAY_SIZE(calls));
}

struct error *mounting_obstacle(const struct mounting *mounting)
{
	struct placement placement = mounting->placement;
	SCOPED struct gate_header *file = build_file(mounting, &placement, 0).header;

	if (!file || !placement.address)
		return no_room(mounting);
	if (!find_stub_room(mounting))
		return no_stub_room(mounting);
	return pause_one_obstacle(mounting->process, mapping_obstacle);
}

/* NULL unless RESULT is a failure. */
static struct error *failure(const struct mounting *mounting, long result, const char *what)
{
	if (result >= 0)
		return NULL;
	errno = (int)-result;
	return error_from_errno(WITHOUT_FAST, "pid %d cannot %s its gate", mounting->process->pid,
				what);
}

static long call_on_state(struct errand *errand, struct system_call call, uint64_t state)
{
	call.arguments[0] = state;
	return errand_call(errand, &call);
}

static struct error *map_state(struct mounting *mounting, struct errand *errand)
{
	long state = errand_call(errand, &calls[MAP_STATE]);

	if (state < 0)
		return failure(mounting, state, "map memory for");
	mounting->placement.state = state;
	call_on_state(errand, calls[NO_HUGE_PAGES], state); /* the kernel may have none */
	return failure(mounting, call_on_state(errand, calls[WIPE_ON_FORK], state),
		       "keep its children out of");
}

/* The file is whole before it is mapped, so a gate that is found can be used. */
static struct error *map_file(struct mounting *mounting, struct errand *errand)
{
	long result = errand_call(errand, &calls[CREATE_FILE]);
	SCOPED char *path = xasprintf("/proc/%d/fd/%ld", errand->thread, result);
	SCOPED_FD int fd = result < 0 ? -1 : open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
	struct system_call call = calls[MAP_FILE_NEAR];

	/* Only a memfd has seals: another thread could have put any file in its place. */
	if (fd < 0 || fcntl(fd, F_GET_SEALS) < 0)
		return failure(mounting, result < 0 ? result : -errno, "create a file for");
	result = -EEXIST;
	for (unsigned attempt = 0; result == -EEXIST && attempt < MAX_ATTEMPTS; attempt++) {
		struct gate_file file = build_file(mounting, &mounting->placement, attempt);
		SCOPED void *bytes = file.header;

		if (!bytes || !mounting->placement.address)
			return no_room(mounting);
		call.arguments[0] = mounting->placement.address;
		call.arguments[1] = file.size;
		call.arguments[4] = MARK | errand->file;
		result = pwrite(fd, bytes, file.size, 0) == (ssize_t)file.size
				 ? errand_call(errand, &call)
				 : -ENOSPC;
	}
	return failure(mounting, result, "map");
}

static struct error *run_errand(struct pause *pause, void *context)
{
	struct mounting *mounting = context;
	struct errand errand = { .memory = mounting->memory };
	struct error *error = pause_one(pause, mapping_obstacle, &errand.thread);

	if (error)
		return error;
	if (!(errand.stub = find_stub_room(mounting)))
		return no_stub_room(mounting);
	if (!errand_begin(&errand))
		return cannot_write_code(mounting->process);

	bool needs_state = !mounting->placement.state;

	error = (needs_state ? map_state(mounting, &errand) : NULL) ?: map_file(mounting, &errand);
	if (error && needs_state && mounting->placement.state)
		call_on_state(&errand, calls[UNMAP_STATE], mounting->placement.state);
	errand_end(&errand);
	return error;
}

struct error *mounting_run(const struct mounting *mounting)
{
	struct mounting placed = *mounting;

	return pause_run(mounting->process, run_errand, &placed);
}
