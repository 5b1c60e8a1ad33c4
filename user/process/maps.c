#include "user/process/maps.h"

#include "user/base/files.h"
#include "user/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* Reads a number and the separator after it. */
static bool take_number(char **cursor, int base, char separator, uint64_t *number)
{
	char *end;

	*number = strtoull(*cursor, &end, base);
	if (end == *cursor || *end != separator)
		return false;
	*cursor = end + 1;
	return true;
}

bool mapping_parse(char *line, struct mapping *mapping)
{
	static const char deleted[] = " (deleted)";
	uint64_t major, minor;

	if (!take_number(&line, 16, '-', &mapping->start) ||
	    !take_number(&line, 16, ' ', &mapping->end) || strnlen(line, 5) < 5)
		return false;
	mapping->accessible = strncmp(line, "---", 3) != 0;
	mapping->writable = line[1] == 'w';
	mapping->executable = line[2] == 'x';
	mapping->shared = line[3] == 's';
	line += 5;
	if (!take_number(&line, 16, ' ', &mapping->file_offset) ||
	    !take_number(&line, 16, ':', &major) || !take_number(&line, 16, ' ', &minor) ||
	    !take_number(&line, 10, ' ', &mapping->inode))
		return false;
	mapping->device = makedev(major, minor);
	line += strspn(line, " ");

	size_t length = strcspn(line, "\n");

	if (length >= strlen(deleted) &&
	    !strncmp(line + length - strlen(deleted), deleted, strlen(deleted)))
		length -= strlen(deleted);
	line[length] = '\0';
	mapping->path = line;
	return mapping->start < mapping->end;
}

struct maps_reader maps_open(const struct process *process)
{
	return (struct maps_reader){ .file = process_open_file(process, "maps") };
}

void maps_close(struct maps_reader *reader)
{
	fclose_scoped(&reader->file);
	free(reader->line);
}

const struct mapping *maps_next(struct maps_reader *reader)
{
	while (reader->file && getline(&reader->line, &reader->room, reader->file) > 0)
		if (mapping_parse(reader->line, &reader->mapping) &&
		    strcmp(reader->mapping.path, "[vsyscall]") != 0)
			return &reader->mapping;
	return NULL;
}

bool is_shared_memory(const char *path)
{
	/* The last two are the kernel's own objects, such as io_uring's rings, as /proc names them
	 * and as our records do. */
	static const char *const starts[] = {
		"/dev/zero",	"/dev/shm/",   "/memfd:", "/SYSV", "/anon_hugepage",
		"[anon_shmem:", "anon_inode:", "/[",	  NULL,
	};

	return starts_with_any(path, starts);
}

/* Takes over FD. */
static int if_inode(int fd, uint64_t inode)
{
	SCOPED_FD int candidate = fd;
	struct stat status;

	return candidate >= 0 && !fstat(candidate, &status) && status.st_ino == inode
		       ? take_fd(&candidate)
		       : -1;
}

static int open_by_range(int directory, const struct mapping *mapping)
{
	SCOPED char *name =
		xasprintf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);

	return if_inode(open_regular(directory, name), mapping->inode);
}

int mapping_open(const struct process *process, const struct mapping *mapping)
{
	SCOPED_FD int directory = process_open_directory(process);
	int fd = open_by_range(directory, mapping);

	if (fd >= 0)
		return fd;

	/* The mapping has since been split or unmapped, or the process has gone. */
	SCOPED_FD int root = process_open_root(process);

	fd = if_inode(root < 0 ? open_regular(AT_FDCWD, mapping->path)
			       : open_regular_under(root, mapping->path),
		      mapping->inode);
	if (fd >= 0)
		return fd;
	for_each_mapping(other, process)
		if (other->inode == mapping->inode && (fd = open_by_range(directory, other)) >= 0)
			break;
	return fd;
}

uint64_t maps_code_inode(const struct process *process, uint64_t address)
{
	for_each_mapping(mapping, process)
		if (mapping->executable && !mapping->shared && mapping->start <= address &&
		    address < mapping->end)
			return mapping->inode;
	return 0;
}
