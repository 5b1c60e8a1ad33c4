/* Finding the separate files that hold a module's debug information. */
#pragma once

#include "user/binary/module.h"

/* Each is -1 if there is none. */
struct debug_files {
	int debug;  /* by build id, or by .gnu_debuglink */
	int shared; /* what dwz moved out of the file with the DWARF */
};

/* Looks in the module's own root, then in ours. Takes only a file that provably belongs. */
struct debug_files debug_files_open(const struct module *module);
void debug_files_close(struct debug_files *files);
