#include "user/binary/debug_files.h"

#include "user/base/files.h"
#include "user/base/text.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#define SYSTEM_DIRECTORY "/usr/lib/debug"

/* What makes a file the right one. */
struct wanted {
	const struct module *module;
	const char *build_id; /* or NULL, and then: */
	uint32_t checksum;
};

static uint32_t checksum_of(int fd)
{
	const size_t chunk = 64 * KIB;
	SCOPED uint8_t *bytes = xmalloc(chunk);
	uint32_t sum = 0;
	ssize_t length;

	while ((length = read(fd, bytes, chunk)) > 0)
		sum = crc32(sum, bytes, length);
	return sum;
}

/* Takes over FD, and returns it if it is the wanted file. */
static int if_wanted(const struct wanted *wanted, int fd)
{
	SCOPED_FD int candidate = fd;
	SCOPED_ELF Elf *elf = elf_file_open(candidate);
	SCOPED char *build_id = elf_file_build_id(elf);
	struct stat status;

	if (!elf || fstat(candidate, &status) ||
	    (status.st_ino == wanted->module->status.st_ino &&
	     status.st_dev == wanted->module->status.st_dev))
		return -1;
	if (wanted->build_id ? !build_id || strcmp(build_id, wanted->build_id) != 0
			     : checksum_of(candidate) != wanted->checksum)
		return -1;
	return take_fd(&candidate);
}

/* Takes over PATH. */
static int try_path(const struct wanted *wanted, char *path)
{
	SCOPED char *owned = path;
	int root = wanted->module->root_fd;
	int fd = root < 0 ? -1 : if_wanted(wanted, open_regular_under(root, owned));

	return fd >= 0 ? fd : if_wanted(wanted, open_regular(AT_FDCWD, owned));
}

static int by_build_id(const struct wanted *wanted)
{
	const char *id = wanted->build_id;

	if (!id)
		return -1;
	return try_path(wanted, xasprintf(SYSTEM_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2));
}

static int by_name(const struct wanted *wanted, const char *name)
{
	static const struct {
		const char *before, *after; /* the module's directory */
	} places[] = { { "", "" }, { "", ".debug/" }, { SYSTEM_DIRECTORY, "" } };
	const char *path = wanted->module->raw_path;
	int directory_length = (int)(path_name(path) - path), fd = -1;

	if (*name == '/')
		return try_path(wanted, xstrdup(name));
	for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(places); i++)
		fd = try_path(wanted, xasprintf("%s%.*s%s%s", places[i].before, directory_length,
						path, places[i].after, name));
	return fd;
}

static int open_debug(const struct module *module)
{
	SCOPED_ELF Elf *elf = elf_file_open(module->fd);
	struct wanted wanted = { module, module->name.build_id, 0 };
	const char *link = elf ? dwelf_elf_gnu_debuglink(elf, &wanted.checksum) : NULL;
	int fd = by_build_id(&wanted);

	return fd < 0 && link ? by_name(&wanted, link) : fd;
}

/* The section holds a path, a zero, and a build id. */
static int open_shared(const struct module *module, int dwarf_fd)
{
	SCOPED_ELF Elf *elf = elf_file_open(dwarf_fd);
	Elf_Scn *section = elf ? elf_file_section(elf, ".gnu_debugaltlink") : NULL;
	Elf_Data *link = section ? elf_rawdata(section, NULL) : NULL;
	size_t path_size = link && link->d_buf ? strnlen(link->d_buf, link->d_size) + 1 : 0;

	if (!path_size || path_size + 1 >= link->d_size || link->d_size > PATH_MAX)
		return -1;

	SCOPED char *id = hexadecimal((char *)link->d_buf + path_size, link->d_size - path_size);
	struct wanted wanted = { module, id, 0 };
	int fd = by_build_id(&wanted);

	return fd < 0 ? by_name(&wanted, link->d_buf) : fd;
}

struct debug_files debug_files_open(const struct module *module)
{
	int debug = open_debug(module);

	return (struct debug_files){ debug, open_shared(module, debug < 0 ? module->fd : debug) };
}

void debug_files_close(struct debug_files *files)
{
	close_scoped(&files->debug);
	close_scoped(&files->shared);
}
