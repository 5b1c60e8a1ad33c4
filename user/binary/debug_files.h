/* Finding the separate files that hold a module's debug information.
 *
 * The target chooses the paths and may supply the files. So a file is taken only if its build id
 * or checksum shows that it belongs to the module, and only regular files are opened. */
#pragma once

#include "user/binary/debuginfod.h"
#include "user/binary/module.h"

/* Each is -1 if there is none. */
struct debug_files {
	int debug;  /* by build id, or by .gnu_debuglink */
	int shared; /* what dwz moved out of the file with the DWARF */
};

/* Where to look, besides the usual places. */
struct debug_sources {
	char **directories;
	size_t directory_count;
	struct debuginfod *debuginfod; /* or NULL */
};

/* Looks in the module's own root, then in ours. Takes only a file that provably belongs. */
struct debug_files debug_files_open(const struct module *module,
				    const struct debug_sources *sources);
void debug_files_close(struct debug_files *files);

/* A lookup's `open_split`. Whether the file belongs shows only in its units, which the helper
 * reads. But it is always an ELF file with split DWARF, whatever PATH says. */
int debug_files_open_split(const struct module *module, const struct debug_sources *sources,
			   const char *path, uint32_t attempt);
