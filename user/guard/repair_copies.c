#include "user/guard/repair_copies.h"

#include "user/base/files.h"
#include "user/gate/file.h"
#include "user/process/pagemap.h"
#include "user/remote/memory.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#define CHUNK_BYTES (64 * KIB)
#define PAGEMAP_BATCH 512

/* Larger mappings of data are not searched, as even finding their pages would take long. */
#define LARGEST_DATA_MAPPING (256 * MIB)

/* Where copies are searched for: the process's memory, or a file. */
struct medium {
	struct repair *repair;
	int file;	  /* -1 for the process's memory */
	uint64_t address; /* at which its position 0 is, or will be, in the process */
	uint64_t chunk;	  /* the position of what has last been read */
	uint32_t file_bit;
};

/* hugetlbfs has no write(), so a page of it is mapped, and written through our own memory. */
static bool write_file(int file, uint64_t position, const uint8_t *bytes, size_t length)
{
	SCOPED_FD int writable = open(path_of_fd(file).text, O_RDWR | O_CLOEXEC | O_NONBLOCK);
	struct statfs system;

	if (fstatfs(writable, &system) || system.f_type != HUGETLBFS_MAGIC)
		return pwrite(writable, bytes, length, (off_t)position) == (ssize_t)length;

	uint64_t in_page = position % system.f_bsize;
	size_t size = roundup(in_page + length, system.f_bsize);
	uint8_t *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
			      writable, (off_t)(position - in_page));
	SCOPED_MEMORY struct memory *own_memory = memory_open_thread(getpid(), true);

	if (pages == MAP_FAILED)
		return false;

	bool written = memory_write(own_memory, (uintptr_t)pages + in_page, bytes, length);

	munmap(pages, size);
	return written;
}

static void undo(void *context, const struct signature *signature, size_t position)
{
	const struct medium *medium = context;
	const uint8_t *original = signature->original + CONTEXT_BYTES;

	if (medium->file >= 0)
		write_file(medium->file, medium->chunk + position, original, signature->length);
	else
		memory_write(medium->repair->memory, medium->chunk + position, original,
			     signature->length);
	medium->repair->copied |= medium->file_bit;
}

static bool may_go_on(const struct repair *repair)
{
	return repair->allowance && now() < repair->deadline;
}

/* Finds the changes that begin in PART. Their context is read from up to the ends of BOUNDS. */
static void search(struct medium *medium, struct span part, struct span bounds)
{
	struct repair *repair = medium->repair;
	const struct process_tree *tree = repair->tree;
	SCOPED uint8_t *bytes = xmalloc(CHUNK_BYTES + SIGNATURE_BYTES);

	for (uint64_t at = part.start; at < part.end && may_go_on(repair); at += CHUNK_BYTES) {
		size_t before = MIN(at - bounds.start, (uint64_t)CONTEXT_BYTES);
		size_t wanted = MIN(part.end - at, CHUNK_BYTES);
		size_t after = MIN(bounds.end - at, wanted + SIGNATURE_BYTES - CONTEXT_BYTES);
		ssize_t size =
			medium->file >= 0
				? pread(medium->file, bytes, before + after, (off_t)(at - before))
				: (ssize_t)memory_read_some(repair->memory, at - before, bytes,
							    before + after);

		if (size <= (ssize_t)before)
			return;
		repair->allowance -= MIN(repair->allowance, (uint64_t)size);
		medium->chunk = at - before;
		for (size_t i = 0; i < tree->file_count; i++) {
			const struct excerpt excerpt = { bytes, size,
							 medium->address + medium->chunk,
							 repair->addresses[i],
							 repair->seeks_saved_bytes };

			medium->file_bit = 1U << i;
			if (repair->files & medium->file_bit)
				signatures_search(tree->files[i].signatures, &excerpt, before,
						  MIN(before + wanted, (size_t)size), undo, medium);
		}
	}
}

/* Reading any other page would be in vain, and would make the process larger. */
static void search_written_pages(struct repair *repair, struct span span, bool with_swapped)
{
	struct medium medium = { repair, .file = -1 };
	uint64_t wanted = PAGEMAP_PRESENT | (with_swapped ? PAGEMAP_SWAPPED : 0);
	uint64_t page = span.start / page_bytes(), end = howmany(span.end, page_bytes());
	uint64_t first = page, states[PAGEMAP_BATCH] = { 0 };

	for (size_t index = 0; page <= end; page++, index = (index + 1) % PAGEMAP_BATCH) {
		size_t count = MIN(end - page, (uint64_t)PAGEMAP_BATCH);

		if (!index && !(may_go_on(repair) &&
				pagemap_read(repair->pagemap, page * page_bytes(), states, count)))
			end = page;
		if (page < end && states[index] & wanted && !(states[index] & PAGEMAP_BACKED))
			continue;

		struct span run = { first * page_bytes(), page * page_bytes() };

		if (first < page)
			search(&medium, run, run);
		first = page + 1;
	}
}

/* The signatures come from the target's files, so it could have root write any byte to a file that
 * it may only read. Hence only files that are its own, and that are memory or have no name. */
static bool is_own_scratch_file(const struct repair *repair, int file)
{
	struct process_status process;
	struct stat status;
	struct statfs system;
	char name[64] = "";

	return !fstat(file, &status) && !fstatfs(file, &system) &&
	       (system.f_type == TMPFS_MAGIC || system.f_type == HUGETLBFS_MAGIC ||
		!status.st_nlink) &&
	       readlink(path_of_fd(file).text, name, sizeof(name) - 1) > 0 &&
	       !strstr(name, GATE_NAME) && process_read_status(&repair->process, &process) &&
	       status.st_uid == process.user && status.st_mode & S_IWUSR;
}

static void search_file(struct repair *repair, int file, struct span part, uint64_t address)
{
	struct medium medium = { repair, file, .address = address - part.start };

	if (!is_own_scratch_file(repair, file))
		return;
	for (off_t at = (off_t)part.start; may_go_on(repair);) {
		off_t data = lseek(file, at, SEEK_DATA);

		if (data < 0 || (uint64_t)data >= part.end ||
		    (at = lseek(file, data, SEEK_HOLE)) < 0)
			return;
		search(&medium, (struct span){ data, MIN((uint64_t)at, part.end) },
		       (struct span){ data, at });
	}
}

void repair_open_file(struct repair *repair, pid_t thread, int descriptor, struct span part)
{
	SCOPED char *name = xasprintf("task/%d/fd/%d", thread, descriptor);
	SCOPED_FD int file = open_regular(repair->process.directory, name);

	search_file(repair, file, part, 0);
}

/* A breakpoint in another file's code is that of a debugger, or of some other tool. */
static bool may_have_copies(const struct process_tree *tree, const struct mapping *mapping)
{
	for (size_t i = 0; i < tree->file_count; i++)
		if (maps_changes(mapping, &tree->files[i].identity))
			return false;
	return !mapping->inode || !mapping->executable || mapping->writable || mapping->shared ||
	       is_shared_memory(mapping->path);
}

void repair_copies(struct repair *repair, struct span span, enum search where)
{
	for_each_mapping(mapping, &repair->process) {
		struct span part = overlap(span, mapping);
		uint64_t offset = mapping->file_offset + part.start - mapping->start;

		if (part.start >= part.end || (where == IN_CODE && !mapping->executable) ||
		    !may_have_copies(repair->tree, mapping))
			continue;
		if (mapping->shared || is_shared_memory(mapping->path)) {
			SCOPED_FD int file = mapping_open(&repair->process, mapping);

			search_file(repair, file,
				    (struct span){ offset, offset + part.end - part.start },
				    part.start);
		}
		if (!mapping->shared)
			search_written_pages(repair, part, true);
	}
}

DEFINE_ORDER(by_size, struct span, it->end - it->start)

void repair_copies_in_data(struct repair *repair)
{
	SCOPED struct span *data = NULL;
	size_t count = 0;

	for_each_mapping(mapping, &repair->process)
		if (!mapping->shared && !mapping->executable &&
		    (mapping->inode ? mapping->writable : mapping->accessible) &&
		    may_have_copies(repair->tree, mapping) &&
		    mapping->end - mapping->start <= LARGEST_DATA_MAPPING)
			*APPEND(data, count) = (struct span){ mapping->start, mapping->end };
	SORT(data, count, by_size);
	for (size_t i = 0; i < count; i++)
		search_written_pages(repair, data[i], false);
}
