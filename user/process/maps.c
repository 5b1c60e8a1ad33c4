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

bool maps_visit(const struct process *process, mapping_visitor *visit, void *context)
{
	SCOPED_FILE FILE *maps = process_open_file(process, "maps");
	SCOPED char *line = NULL;
	struct mapping mapping;
	size_t room = 0;

	while (maps && getline(&line, &room, maps) > 0)
		if (mapping_parse(line, &mapping) && strcmp(mapping.path, "[vsyscall]") != 0)
			visit(context, &mapping);
	return maps;
}

bool is_shared_memory(const char *path)
{
	/* The last two are the kernel's own objects, such as io_uring's rings, as /proc names them
	 * and as our records do. */
	static const char *const starts[] = {
		"/dev/zero",	  "/dev/shm/",	  "/memfd:",	 "/SYSV",
		"/anon_hugepage", "[anon_shmem:", "anon_inode:", "/[",
	};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (starts_with(path, starts[i]))
			return true;
	return false;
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
	char name[64];

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
		 mapping->end);
	return if_inode(open_regular(directory, name), mapping->inode);
}

struct file_search {
	int directory;
	uint64_t inode;
	int fd;
};

static void try_mapping(void *context, const struct mapping *mapping)
{
	struct file_search *search = context;

	if (search->fd < 0 && mapping->inode == search->inode)
		search->fd = open_by_range(search->directory, mapping);
}

int mapping_open(const struct process *process, const struct mapping *mapping)
{
	SCOPED_FD int directory = process_open_directory(process);
	struct file_search search = { directory, mapping->inode,
				      open_by_range(directory, mapping) };

	if (search.fd >= 0)
		return search.fd;

	/* The mapping has since been split or unmapped, or the process has gone. */
	SCOPED_FD int root = process_open_root(process);

	search.fd = if_inode(root < 0 ? open_regular(AT_FDCWD, mapping->path)
				      : open_regular_under(root, mapping->path),
			     mapping->inode);
	if (search.fd < 0)
		maps_visit(process, try_mapping, &search);
	return search.fd;
}

struct inode_search {
	uint64_t address, inode;
};

static void match_code(void *context, const struct mapping *mapping)
{
	struct inode_search *search = context;

	if (mapping->executable && !mapping->shared && mapping->start <= search->address &&
	    search->address < mapping->end)
		search->inode = mapping->inode;
}

uint64_t maps_code_inode(const struct process *process, uint64_t address)
{
	struct inode_search search = { address, 0 };

	maps_visit(process, match_code, &search);
	return search.inode;
}
