#include "user/remote/kinds.h"

#include "bpf/abi/records.h"
#include "user/base/hash_table.h"
#include "user/base/text.h"
#include "user/process/pagemap.h"

#include <string.h>
#include <sys/sysmacros.h>

#define MAX_GUARD_BYTES (64 * KIB)
#define MIN_STACK_BYTES (16 * KIB)

struct guesser {
	const struct process *process;
	arena_finder *find_arena;
	kind_visitor *visit;
	void *context;
	FILE *pagemap; /* may be NULL */
	uint64_t *code_inodes;
	size_t code_count;
	struct hash_table tmpfs_devices;
	bool has_read_mounts;
	struct mapping last; /* without its path */
	uint64_t arena_end;  /* of the reservation that the last arena lies in */
};

static bool is_guard(const struct mapping *mapping)
{
	return !mapping->inode && !mapping->accessible && mapping->start < mapping->end &&
	       mapping->end - mapping->start <= MAX_GUARD_BYTES;
}

static enum memory_kind guess_anonymous(struct guesser *guesser, const struct mapping *mapping)
{
	const struct mapping *last = &guesser->last;
	bool may_be_stack = mapping->writable && mapping->end - mapping->start >= MIN_STACK_BYTES;
	uint64_t first_page = 0;

	if (may_be_stack)
		pagemap_read(guesser->pagemap, mapping->start, &first_page, 1);
	/* Where the kernel can, glibc from 2.42 on marks a guard within the stack's own mapping. */
	if (first_page & PAGEMAP_GUARD)
		return MEMORY_THREAD_STACK;

	/* To read a page that is not in use would map it. */
	uint64_t arena_end = first_page & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)
				     ? guesser->find_arena(guesser->process, mapping)
				     : 0;

	if (arena_end) {
		guesser->arena_end = arena_end;
		return MEMORY_ALLOCATOR;
	}
	if (may_be_stack && last->end == mapping->start && is_guard(last))
		return MEMORY_THREAD_STACK;
	return MEMORY_ANONYMOUS;
}

/* Asking the file itself could hang on a network file system. */
static void read_mounts(struct guesser *guesser)
{
	SCOPED_FILE FILE *mounts = process_open_file(guesser->process, "mountinfo");
	SCOPED char *line = NULL;
	size_t room = 0;

	guesser->has_read_mounts = true;
	while (mounts && getline(&line, &room, mounts) > 0) {
		/* Spaces in paths are escaped, so the separator cannot be faked. */
		if (!strstr(line, " - tmpfs "))
			continue;

		char *at = line;

		for (int field = 0; field < 2; field++)
			strtoul(at, &at, 10);

		unsigned major = strtoul(at, &at, 10), minor = strtoul(at + 1, NULL, 10);

		hash_table_add(&guesser->tmpfs_devices, makedev(major, minor));
	}
}

static bool is_on_tmpfs(struct guesser *guesser, const struct mapping *mapping)
{
	if (major(mapping->device))
		return false;
	if (!guesser->has_read_mounts)
		read_mounts(guesser);
	return hash_table_has(&guesser->tmpfs_devices, mapping->device);
}

static enum memory_kind guess_kind(struct guesser *guesser, const struct mapping *mapping)
{
	if (mapping->shared && is_shared_memory(mapping->path))
		return MEMORY_SHARED;
	if (!strcmp(mapping->path, "/dev/zero"))
		return MEMORY_ANONYMOUS;
	if (mapping->inode && CONTAINS(guesser->code_inodes, guesser->code_count, mapping->inode))
		return MEMORY_LIBRARY;
	if (mapping->inode)
		return is_shared_memory(mapping->path) || is_on_tmpfs(guesser, mapping)
			       ? MEMORY_SHARED
			       : MEMORY_FILE;
	if (!strcmp(mapping->path, "[heap]"))
		return MEMORY_ALLOCATOR;
	if (!strcmp(mapping->path, "[stack]"))
		return MEMORY_THREAD_STACK;
	if (!strcmp(mapping->path, "[vdso]") || starts_with(mapping->path, "[vvar"))
		return MEMORY_LIBRARY;
	return guess_anonymous(guesser, mapping);
}

static void guess(struct guesser *guesser, const struct mapping *mapping)
{
	struct mapping rest = *mapping;

	/* The part of an arena that is not open yet may have merged with another reservation. */
	if (rest.start < guesser->arena_end && !rest.accessible && !rest.inode) {
		rest.end = MIN(mapping->end, guesser->arena_end);
		guesser->visit(guesser->context, &rest, MEMORY_ALLOCATOR);
		rest.start = rest.end;
		rest.end = mapping->end;
	}
	if (rest.start < rest.end)
		guesser->visit(guesser->context, &rest, guess_kind(guesser, &rest));
	guesser->last = rest;
}

bool mapping_is_segment(const struct mapping *mapping)
{
	return mapping->shared &&
	       (starts_with(mapping->path, "/SYSV") || !strcmp(mapping->path, "/[aio]"));
}

void kinds_visit(const struct process *process, arena_finder *find_arena, kind_visitor *visit,
		 void *context)
{
	SCOPED_FILE FILE *pagemap = process_open_file(process, "pagemap");
	struct guesser guesser = { process, find_arena, visit, context, .pagemap = pagemap };

	for_each_mapping(mapping, process)
		if (mapping->executable &&
		    !CONTAINS(guesser.code_inodes, guesser.code_count, mapping->inode))
			*APPEND(guesser.code_inodes, guesser.code_count) = mapping->inode;
	for_each_mapping(mapping, process)
		guess(&guesser, mapping);
	free(guesser.code_inodes);
	hash_table_clear(&guesser.tmpfs_devices);
}
