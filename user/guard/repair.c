#include "user/guard/repair.h"

#include "user/base/hash.h"
#include "user/process/proc_files.h"

#include <fcntl.h>
#include <string.h>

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

static void note_mapped_file(struct repair *repair, const struct mapping *mapping)
{
	const struct process_tree *tree = repair->tree;

	for (size_t i = 0; i < tree->file_count; i++)
		if (!(repair->files >> i & 1) && mapping->inode == tree->files[i].identity.inode &&
		    has_code_of(&tree->files[i], &repair->process, mapping))
			repair->files |= 1U << i;
}

/* Signatures come from a target's files, so they are bytes of its choosing. They may be written
 * only to a process that maps the file, or has mapped it in this image. A child counts as having
 * mapped what its target has, unless the two have become different users. */
static void choose_files(struct repair *repair, struct process_tree *tree, int directory)
{
	bool is_target = tree->pid == repair->process.pid;
	uint64_t image = image_key(directory);
	struct process_status status;

	if (!process_read_status(&repair->process, &status))
		return;
	for (size_t i = 0; image && i < tree->file_count; i++)
		if (tree->files[i].mapped_in == image &&
		    (is_target || tree->files[i].mapped_by == status.user))
			repair->files |= 1U << i;

	uint32_t known = repair->files;

	if (known != (1U << tree->file_count) - 1)
		for_each_mapping(mapping, &repair->process)
			note_mapped_file(repair, mapping);
	for (size_t i = 0; is_target && i < tree->file_count; i++) {
		if (!((repair->files & ~known) >> i & 1))
			continue;
		tree->files[i].mapped_by = status.user;
		tree->files[i].mapped_in = image;
	}
}

bool repair_begin(struct repair *repair, struct process_tree *tree, pid_t pid, uint64_t time_limit)
{
	*repair = (struct repair){ tree, .deadline = now() + time_limit, .allowance = UINT64_MAX };

	if (!process_try_open(&repair->process, pid))
		return false;

	SCOPED_FD int directory = process_open_directory(&repair->process);

	for (size_t i = 0; i < tree->file_count; i++)
		repair->addresses[i] = tree->files[i].identity.address;
	repair->memory = memory_open_writable(&repair->process);
	repair->pagemap = proc_open(directory, "pagemap");
	/* After the memory is open, so that an exec in between leaves nothing to write to. */
	choose_files(repair, tree, directory);
	return true;
}

void repair_end(struct repair *repair)
{
	memory_close(repair->memory);
	fclose_scoped(&repair->pagemap);
	process_close(&repair->process);
}
