#include "user/binary/debug_files.h"

#include "user/base/files.h"
#include "user/base/text.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#define SYSTEM_DIRECTORY "/usr/lib/debug"
#define MAX_CHECKSUMMED_BYTES (4 * GIB)

/* What makes a file the right one. */
struct wanted {
	const struct module *module;
	const struct debug_sources *sources;
	const char *build_id; /* or NULL, and then: */
	uint32_t checksum;
	uint32_t *splits_to_pass; /* if not NULL, any file with split DWARF after so many others */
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

/* The target chooses the path. Reading /proc/kmsg, which is empty by its size, takes messages out
 * of the log, and a checksum of /proc/kcore or of a sparse file would never end. */
static bool is_worth_reading(const struct wanted *wanted, int fd)
{
	const struct stat *own = &wanted->module->status;
	struct stat status;

	return !fstat(fd, &status) && status.st_size &&
	       (wanted->build_id || wanted->splits_to_pass ||
		(uint64_t)status.st_size <= MAX_CHECKSUMMED_BYTES) &&
	       (status.st_ino != own->st_ino || status.st_dev != own->st_dev);
}

static bool has_split_dwarf(Elf *elf)
{
	return elf_file_section(elf, ".debug_info.dwo") ||
	       elf_file_section(elf, ".zdebug_info.dwo");
}

/* Takes over FD, and returns it if it is the wanted file. */
static int if_wanted(const struct wanted *wanted, int fd)
{
	SCOPED_FD int candidate = fd;
	SCOPED_ELF Elf *elf = is_worth_reading(wanted, candidate) ? elf_file_open(candidate) : NULL;
	SCOPED char *build_id = elf_file_build_id(elf);

	if (!elf)
		return -1;
	if (wanted->splits_to_pass)
		return has_split_dwarf(elf) && !(*wanted->splits_to_pass)-- ? take_fd(&candidate)
									    : -1;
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

/* After chroot, the kernel's path of a module still begins with that of the new root. */
static const char *path_in_root(const struct module *module)
{
	char root[PATH_MAX];
	ssize_t length = readlink(path_of_fd(module->root_fd).text, root, sizeof(root));
	const char *path = module->raw_path;

	return length > 1 && !strncmp(path, root, length) && path[length] == '/' ? path + length
										 : path;
}

static char *path_beside(const char *path, const char *before, const char *after, const char *name)
{
	return xasprintf("%s%.*s%s%s", before, (int)(path_name(path) - path), path, after, name);
}

/* BEFORE and AFTER go round the module's own directory. */
static int by_name(const struct wanted *wanted, const char *before, const char *after,
		   const char *name)
{
	const char *whole = wanted->module->raw_path, *inner = path_in_root(wanted->module);
	int fd = try_path(wanted, path_beside(inner, before, after, name));

	return fd < 0 && inner != whole ? try_path(wanted, path_beside(whole, before, after, name))
					: fd;
}

static int search_directory(const struct wanted *wanted, const char *directory, const char *name)
{
	const char *id = wanted->build_id;
	int fd = -1;

	if (id)
		fd = try_path(wanted,
			      xasprintf("%s/.build-id/%.2s/%s.debug", directory, id, id + 2));
	if (fd < 0)
		fd = by_name(wanted, directory, "", name);
	return fd < 0 ? try_path(wanted, xasprintf("%s/%s", directory, path_name(name))) : fd;
}

/* NAME is what the module calls the file. */
static int search(const struct wanted *wanted, const char *name)
{
	const struct debug_sources *sources = wanted->sources;
	int fd = search_directory(wanted, SYSTEM_DIRECTORY, name);

	if (fd < 0)
		fd = *name == '/' ? try_path(wanted, xstrdup(name)) : by_name(wanted, "", "", name);
	if (fd < 0)
		fd = by_name(wanted, "", ".debug/", name);
	for (size_t i = 0; fd < 0 && i < sources->directory_count; i++)
		fd = search_directory(wanted, sources->directories[i], name);
	if (fd < 0 && sources->debuginfod && wanted->build_id)
		fd = if_wanted(wanted, debuginfod_fetch(sources->debuginfod, wanted->build_id));
	return fd;
}

static int open_debug(const struct module *module, const struct debug_sources *sources)
{
	SCOPED_ELF Elf *elf = elf_file_open(module->fd);
	struct wanted wanted = { module, sources, module->name.build_id, 0, NULL };
	const char *link = elf ? dwelf_elf_gnu_debuglink(elf, &wanted.checksum) : NULL;
	SCOPED char *usual_name = xasprintf("%s.debug", path_name(module->raw_path));

	if (!elf || elf_file_section(elf, ".debug_info") || (!link && !wanted.build_id))
		return -1;
	return search(&wanted, link ?: usual_name);
}

/* The section holds a path, a zero, and a build id. */
static int open_shared(const struct module *module, const struct debug_sources *sources,
		       int dwarf_fd)
{
	SCOPED_ELF Elf *elf = elf_file_open(dwarf_fd);
	struct cursor link = elf_file_bytes(elf, ".gnu_debugaltlink");
	const char *path = (const char *)link.at;
	size_t path_size = link.left ? strnlen(path, link.left) + 1 : 0;

	if (path_size + 1 >= link.left || link.left > PATH_MAX)
		return -1;

	SCOPED char *id = hexadecimal(path + path_size, link.left - path_size);

	return search(&(struct wanted){ module, sources, id, 0, NULL }, path);
}

struct debug_files debug_files_open(const struct module *module,
				    const struct debug_sources *sources)
{
	int debug = open_debug(module, sources);

	return (struct debug_files){ debug,
				     open_shared(module, sources, debug < 0 ? module->fd : debug) };
}

void debug_files_close(struct debug_files *files)
{
	close_scoped(&files->debug);
	close_scoped(&files->shared);
}

/* A package is named after the module, or after its debug file. */
static int open_package(const struct wanted *wanted)
{
	const struct module *module = wanted->module;
	SCOPED_ELF Elf *elf = elf_file_open(module->fd);
	const char *id = module->name.build_id;
	const char *link = elf ? dwelf_elf_gnu_debuglink(elf, &(uint32_t){ 0 }) : NULL;
	SCOPED char *by_module = xasprintf("%s.dwp", path_name(module->raw_path));
	SCOPED char *by_link = link ? xasprintf("%s.dwp", link) : NULL;
	int fd = search(wanted, by_module);

	if (fd < 0 && by_link)
		fd = search(wanted, by_link);
	for (size_t i = 0; fd < 0 && id && i <= wanted->sources->directory_count; i++) {
		SCOPED char *stem = xasprintf(
			"%s/.build-id/%.2s/%s",
			i ? wanted->sources->directories[i - 1] : SYSTEM_DIRECTORY, id, id + 2);

		fd = try_path(wanted, xasprintf("%s.dwp", stem));
		if (fd < 0)
			fd = try_path(wanted, xasprintf("%s.debug.dwp", stem));
	}
	return fd;
}

int debug_files_open_split(const struct module *module, const struct debug_sources *sources,
			   const char *path, uint32_t attempt)
{
	const struct wanted wanted = { module, sources, NULL, 0, &attempt };

	if (!path)
		return open_package(&wanted);

	int fd = search(&wanted, path);

	/* It may have been moved along with the module. */
	return fd < 0 ? by_name(&wanted, "", "", path_name(path)) : fd;
}
