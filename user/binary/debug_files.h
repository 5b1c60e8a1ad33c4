/* Finding the separate files that hold a module's debug information.
 *
 * The target chooses the paths and may supply the files. So a file is taken only if its build id
 * or checksum shows that it belongs to the module, and only regular files are opened. */
#pragma once

#include "user/binary/debuginfod.h"
#include "user/binary/module.h"

/* The descriptors of a module's debug files. Each is -1 if there is no such file. */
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

/* Looks under the root directory of the module's process, and then under ours. Takes only a file
 * that provably belongs to the module. */
struct debug_files debug_files_open(const struct module *module,
				    const struct debug_sources *sources);
void debug_files_close(struct debug_files *files);

/* Opens a candidate file of split DWARF, as the `open_split` callback of a struct lookup does.
 * Whether the file belongs to the module shows only in its units, which the symbol helper reads.
 * But it is always an ELF file with split DWARF, whatever PATH says. */
int debug_files_open_split(const struct module *module, const struct debug_sources *sources,
			   const char *path, uint32_t attempt);
