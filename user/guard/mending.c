#include "user/guard/mending.h"

#include "bpf/abi/records.h"
#include "user/base/files.h"
#include "user/base/hash.h"
#include "user/binary/x86_64.h"
#include "user/gate/file.h"
#include "user/gate/memory.h"
#include "user/process/maps.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#define CHUNK_BYTES (64 * KIB)
#define PAGEMAP_BATCH 512

/* The longest jump that hooks use has this many bytes after its first. */
#define HOOK_REACH 13

/* A change of this length does not appear by chance. */
#define UNMISTAKABLE_BYTES 4

/* The bits of an entry of /proc/PID/pagemap. */
#define PAGE_IS_PRESENT (1ULL << 63)
#define PAGE_IS_SWAPPED (1ULL << 62)
#define PAGE_IS_OF_A_FILE (1ULL << 61)

/* Larger mappings of data are not searched, as even finding their pages would take long. */
#define LARGEST_DATA_MAPPING (256 * MIB)

/* Tells the image from those before and after an exec, and is inherited at a fork. The auxiliary
 * vector has the credentials at the exec, and several random addresses. 0 if it is not known. */
static uint64_t image_key(int directory)
{
	SCOPED_FD int file = openat(directory, "auxv", O_RDONLY | O_CLOEXEC);
	uint64_t words[128] = { 0 }, key = 0;
	ssize_t size = read(file, words, sizeof(words));

	for (ssize_t i = 0; *words && i < size / (ssize_t)sizeof(*words); i++)
		key = hash_add(key, words[i]);
	return key;
}

/* An inode number and a size can be forged in another file system, so the code is compared. */
static bool has_code_of(const struct changed_file *file, const struct process *process,
			const struct mapping *mapping)
{
	const struct signature_set *set = file->signatures;
	SCOPED_FD int fd = mapping_open(process, mapping);

	for (const struct signature *each = set->all; each < set->all + set->count; each++) {
		uint8_t code[SIGNATURE_BYTES] = { 0 };

		if (pread(fd, code, sizeof(code), (off_t)(each->file_offset - CONTEXT_BYTES)) < 0 ||
		    memcmp(code, each->original, sizeof(code)) != 0)
			return false;
	}
	return true;
}

static void note_mapped_file(void *context, const struct mapping *mapping)
{
	struct mending *mending = context;
	const struct family *family = mending->family;

	for (size_t i = 0; i < family->file_count; i++)
		if (!(mending->files >> i & 1) &&
		    mapping->inode == family->files[i].identity.inode &&
		    has_code_of(&family->files[i], &mending->process, mapping))
			mending->files |= 1U << i;
}

/* Signatures come from a target's files, so they are bytes of its choosing. They may be written
 * only to a process that maps the file, or has mapped it in this image. A child counts as having
 * mapped what its target has, unless the two have become different users. */
static void choose_files(struct mending *mending, struct family *family, int directory)
{
	bool is_target = family->pid == mending->process.pid;
	uint64_t image = image_key(directory);
	struct process_status status;

	if (!process_read_status(&mending->process, &status))
		return;
	for (size_t i = 0; image && i < family->file_count; i++)
		if (family->files[i].mapped_in == image &&
		    (is_target || family->files[i].mapped_by == status.user))
			mending->files |= 1U << i;

	uint32_t known = mending->files;

	if (known != (1U << family->file_count) - 1)
		maps_visit(&mending->process, note_mapped_file, mending);
	for (size_t i = 0; is_target && i < family->file_count; i++) {
		if (!((mending->files & ~known) >> i & 1))
			continue;
		family->files[i].mapped_by = status.user;
		family->files[i].mapped_in = image;
	}
}

bool mending_begin(struct mending *mending, struct family *family, pid_t pid, uint64_t time_limit)
{
	*mending =
		(struct mending){ family, .deadline = now() + time_limit, .allowance = UINT64_MAX };

	struct error *error = process_open(&mending->process, pid);

	error_destroy(error);
	if (error)
		return false;

	SCOPED_FD int directory = process_open_directory(&mending->process);

	mending->memory = memory_open(&mending->process);
	mending->pagemap = openat(directory, "pagemap", O_RDONLY | O_CLOEXEC);
	/* After the memory is open, so that an exec in between leaves nothing to write to. */
	choose_files(mending, family, directory);
	return true;
}

void mending_note_files(struct family *family)
{
	struct mending mending;

	if (family->pid != ANY_CARRIER && mending_begin(&mending, family, family->pid, 0))
		mending_end(&mending);
}

void mending_end(struct mending *mending)
{
	close_scoped(&mending->memory);
	close_scoped(&mending->pagemap);
	process_close(&mending->process);
}

static struct span overlap(struct span span, const struct mapping *mapping)
{
	return (struct span){ MAX(span.start, mapping->start), MIN(span.end, mapping->end) };
}

/* One pass over the mappings of the changed files. */
struct originals {
	struct mending *mending;
	struct span span;
	enum changes changes;
	bool spares_global_uprobes;
	bool has_trapped; /* so the byte in the span is known to be an instruction */
	uint32_t met;
};

/* Reads through /proc, as a direct read would fault if the file has shrunk. */
static bool has_change(int memory, uint64_t address, const struct signature *signature)
{
	uint8_t bytes[MAX_CHANGE_BYTES];

	return memory_read(memory, address, bytes, signature->length) &&
	       !memcmp(bytes, signature->changed + CONTEXT_BYTES, signature->length);
}

static bool is_our_byte(const struct family *family, uint64_t inode, uint64_t file_offset,
			uint8_t byte)
{
	for (size_t i = 0; i < family->file_count; i++) {
		const struct signature_set *set = family->files[i].signatures;

		for (size_t j = 0; family->files[i].identity.inode == inode && j < set->count;
		     j++) {
			uint64_t at = file_offset - (set->all[j].file_offset - CONTEXT_BYTES);

			if (at < SIGNATURE_BYTES && set->all[j].changed[at] == byte)
				return true;
		}
	}
	return false;
}

/* What looks like a short change of ours may be a part of the address in a hook's jump. It is taken
 * for ours only if the bytes around it are the file's, our other changes, or breakpoints. */
static bool is_amid_foreign_code(const struct mending *mending, const struct mapping *mapping,
				 uint64_t address, const struct signature *signature)
{
	uint8_t bytes[HOOK_REACH + UNMISTAKABLE_BYTES];
	size_t before = MIN(address - mapping->start, (uint64_t)HOOK_REACH);
	size_t size = before + MIN(mapping->end - address, (uint64_t)UNMISTAKABLE_BYTES);

	if (signature->length >= UNMISTAKABLE_BYTES)
		return false;
	if (!memory_read(mending->memory, address - before, bytes, size))
		return true;
	for (size_t i = 0; i < size; i++)
		if (bytes[i] != signature->original[CONTEXT_BYTES - before + i] &&
		    bytes[i] != BREAKPOINT &&
		    !is_our_byte(mending->family, mapping->inode,
				 signature->file_offset - before + i, bytes[i]))
			return true;
	return false;
}

/* The guard is a process like any other, so a mapping of its own gets the breakpoints of the
 * uprobes that are for all processes. */
static void *map_for_ourselves(const struct mending *mending, const struct mapping *mapping)
{
	SCOPED_FD int file = mapping_open(&mending->process, mapping);

	return mmap(NULL, mapping->end - mapping->start, PROT_READ, MAP_PRIVATE, file,
		    (off_t)mapping->file_offset);
}

/* Returns whether the mapping has the place of some change, within the span. */
static bool mend_original(const struct originals *originals, const struct mapping *mapping,
			  const struct signature_set *set)
{
	const struct mending *mending = originals->mending;
	bool spares = originals->spares_global_uprobes, met = false;
	void *own = spares ? map_for_ourselves(mending, mapping) : MAP_FAILED;
	SCOPED_FD int own_memory = spares ? open("/proc/self/mem", O_RDONLY | O_CLOEXEC) : -1;

	for (const struct signature *each = set->all; each < set->all + set->count; each++) {
		uint64_t into = each->file_offset - mapping->file_offset;

		if (!span_holds(overlap(originals->span, mapping), mapping->start + into))
			continue;
		met = true;
		if (has_change(mending->memory, mapping->start + into, each) &&
		    (originals->has_trapped ||
		     !is_amid_foreign_code(mending, mapping, mapping->start + into, each)) &&
		    (own == MAP_FAILED || !has_change(own_memory, (uintptr_t)own + into, each)))
			memory_write(mending->memory, mapping->start + into,
				     each->original + CONTEXT_BYTES, each->length);
	}
	if (own != MAP_FAILED)
		munmap(own, mapping->end - mapping->start);
	return met;
}

static bool maps_changes(const struct mapping *mapping, const struct guarded_file *file)
{
	return mapping->inode == file->inode && !mapping->shared &&
	       mapping->file_offset < file->changed.end &&
	       file->changed.start < mapping->file_offset + (mapping->end - mapping->start);
}

static void visit_original(void *context, const struct mapping *mapping)
{
	struct originals *originals = context;
	const struct family *family = originals->mending->family;

	for (size_t i = 0; i < family->file_count; i++) {
		const struct changed_file *file = &family->files[i];

		if (originals->mending->files >> i & 1 &&
		    originals->changes & (file->identity.has_jumps ? JUMPS : BREAKPOINTS) &&
		    maps_changes(mapping, &file->identity) &&
		    guarded_file_is_in(&file->identity, &originals->mending->process, mapping) &&
		    mend_original(originals, mapping, file->signatures))
			originals->met |= 1U << i;
	}
}

uint32_t mend_originals(struct mending *mending, struct span span, enum changes changes)
{
	struct originals originals = { mending, span, .changes = changes };

	maps_visit(&mending->process, visit_original, &originals);
	return originals.met;
}

bool mend_trap_in_original(struct mending *mending, uint64_t address)
{
	struct originals originals = {
		mending, { address, address + 1 }, BREAKPOINTS, .has_trapped = true
	};

	maps_visit(&mending->process, visit_original, &originals);
	return originals.met;
}

void mend_inherited_breakpoints(struct mending *mending)
{
	maps_visit(&mending->process, visit_original,
		   &(struct originals){ mending, ALL_ADDRESSES, BREAKPOINTS,
					.spares_global_uprobes = true });
}

/* Where copies are searched for: the process's memory, or a file. */
struct medium {
	struct mending *mending;
	int fd;
	bool is_file;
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
		return memory_write(writable, position, bytes, length);

	uint64_t in_page = position % system.f_bsize;
	size_t size = roundup(in_page + length, system.f_bsize);
	uint8_t *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
			      writable, (off_t)(position - in_page));
	SCOPED_FD int own_memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);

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

	if (medium->is_file)
		write_file(medium->fd, medium->chunk + position, original, signature->length);
	else
		memory_write(medium->fd, medium->chunk + position, original, signature->length);
	medium->mending->copied |= medium->file_bit;
}

static bool may_go_on(const struct mending *mending)
{
	return mending->allowance && now() < mending->deadline;
}

/* Finds the changes that begin in PART. Their context is read from up to the ends of BOUNDS. */
static void search(struct medium *medium, struct span part, struct span bounds)
{
	struct mending *mending = medium->mending;
	const struct family *family = mending->family;
	SCOPED uint8_t *bytes = xmalloc(CHUNK_BYTES + SIGNATURE_BYTES);

	for (uint64_t at = part.start; at < part.end && may_go_on(mending); at += CHUNK_BYTES) {
		size_t before = MIN(at - bounds.start, (uint64_t)CONTEXT_BYTES);
		size_t wanted = MIN(part.end - at, CHUNK_BYTES);
		size_t after = MIN(bounds.end - at, wanted + SIGNATURE_BYTES - CONTEXT_BYTES);
		ssize_t size = pread(medium->fd, bytes, before + after, (off_t)(at - before));

		if (size <= (ssize_t)before)
			return;
		mending->allowance -= MIN(mending->allowance, (uint64_t)size);
		medium->chunk = at - before;
		for (size_t i = 0; i < family->file_count; i++) {
			const struct excerpt excerpt = { bytes, size,
							 medium->address + medium->chunk,
							 family->files[i].identity.address };

			medium->file_bit = 1U << i;
			if (mending->files & medium->file_bit)
				signatures_search(family->files[i].signatures, &excerpt, before,
						  MIN(before + wanted, (size_t)size), undo, medium);
		}
	}
}

/* Reading any other page would be in vain, and would make the process larger. */
static void search_written_pages(struct mending *mending, struct span span, bool with_swapped)
{
	struct medium medium = { mending, mending->memory, .is_file = false };
	uint64_t wanted = PAGE_IS_PRESENT | (with_swapped ? PAGE_IS_SWAPPED : 0);
	uint64_t page = span.start / PAGE_BYTES, end = howmany(span.end, PAGE_BYTES);
	uint64_t first = page, states[PAGEMAP_BATCH] = { 0 };

	for (size_t index = 0; page <= end; page++, index = (index + 1) % PAGEMAP_BATCH) {
		size_t size = MIN(end - page, (uint64_t)PAGEMAP_BATCH) * sizeof(*states);

		if (!index &&
		    !(may_go_on(mending) &&
		      memory_read(mending->pagemap, page * sizeof(*states), states, size)))
			end = page;
		if (page < end && states[index] & wanted && !(states[index] & PAGE_IS_OF_A_FILE))
			continue;

		struct span run = { first * PAGE_BYTES, page * PAGE_BYTES };

		if (first < page)
			search(&medium, run, run);
		first = page + 1;
	}
}

/* The signatures come from the target's files, so it could have root write any byte to a file that
 * it may only read. Hence only files that are its own, and that are memory or have no name. */
static bool is_own_scratch_file(const struct mending *mending, int file)
{
	struct process_status process;
	struct stat status;
	struct statfs system;
	char name[64] = "";

	return !fstat(file, &status) && !fstatfs(file, &system) &&
	       (system.f_type == TMPFS_MAGIC || system.f_type == HUGETLBFS_MAGIC ||
		!status.st_nlink) &&
	       readlink(path_of_fd(file).text, name, sizeof(name) - 1) > 0 &&
	       !strstr(name, GATE_NAME) && process_read_status(&mending->process, &process) &&
	       status.st_uid == process.user && status.st_mode & S_IWUSR;
}

static void search_file(struct mending *mending, int file, struct span part, uint64_t address)
{
	struct medium medium = { mending, file, true, .address = address - part.start };

	if (!is_own_scratch_file(mending, file))
		return;
	for (off_t at = (off_t)part.start; may_go_on(mending);) {
		off_t data = lseek(file, at, SEEK_DATA);

		if (data < 0 || (uint64_t)data >= part.end ||
		    (at = lseek(file, data, SEEK_HOLE)) < 0)
			return;
		search(&medium, (struct span){ data, MIN((uint64_t)at, part.end) },
		       (struct span){ data, at });
	}
}

void mend_open_file(struct mending *mending, pid_t thread, int descriptor, struct span part)
{
	SCOPED char *name = xasprintf("task/%d/fd/%d", thread, descriptor);
	SCOPED_FD int file = open_regular(mending->process.directory, name);

	search_file(mending, file, part, 0);
}

/* A breakpoint in another file's code is that of a debugger, or of some other tool. */
static bool may_have_copies(const struct family *family, const struct mapping *mapping)
{
	for (size_t i = 0; i < family->file_count; i++)
		if (maps_changes(mapping, &family->files[i].identity))
			return false;
	return !mapping->inode || !mapping->executable || mapping->writable || mapping->shared ||
	       is_shared_memory(mapping->path);
}

struct copies {
	struct mending *mending;
	struct span span;
	enum search where;
};

static void visit_copy(void *context, const struct mapping *mapping)
{
	const struct copies *copies = context;
	struct mending *mending = copies->mending;
	struct span span = overlap(copies->span, mapping);
	uint64_t offset = mapping->file_offset + span.start - mapping->start;

	if (span.start >= span.end || (copies->where == IN_CODE && !mapping->executable) ||
	    !may_have_copies(mending->family, mapping))
		return;
	if (mapping->shared || is_shared_memory(mapping->path)) {
		SCOPED_FD int file = mapping_open(&mending->process, mapping);

		search_file(mending, file, (struct span){ offset, offset + span.end - span.start },
			    span.start);
	}
	if (!mapping->shared)
		search_written_pages(mending, span, true);
}

void mend_copies(struct mending *mending, struct span span, enum search where)
{
	maps_visit(&mending->process, visit_copy, &(struct copies){ mending, span, where });
}

struct data_mappings {
	struct span *all;
	size_t count;
};

static void note_data(void *context, const struct mapping *mapping)
{
	struct data_mappings *data = context;

	if (!mapping->inode && !mapping->executable && mapping->accessible &&
	    mapping->end - mapping->start <= LARGEST_DATA_MAPPING)
		*APPEND(data->all, data->count) = (struct span){ mapping->start, mapping->end };
}

static int by_size(const void *left, const void *right)
{
	const struct span *first = left, *second = right;

	return COMPARE(first->end - first->start, second->end - second->start);
}

void mend_copies_in_data(struct mending *mending)
{
	struct data_mappings data = { 0 };

	maps_visit(&mending->process, note_data, &data);
	SORT(data.all, data.count, by_size);
	for (size_t i = 0; i < data.count; i++)
		search_written_pages(mending, data.all[i], false);
	free(data.all);
}
