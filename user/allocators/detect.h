/* Finding the allocator in a file, and choosing its probe sites. This is the way into allocators/
 * for the rest of the program.
 *
 * entry_search.h finds the entries by their symbols, unknown_entries.h and rust/ find those that
 * the table does not list, and probe_plan.h places the probes. Only the file is read, so the result
 * holds for every process that maps it. An entry is a function such as malloc, and a site is an
 * instruction that gets a uprobe. */
#pragma once

#include "user/allocators/allocator_probes.h"
#include "user/binary/module.h"

/* The user's choice of an allocator: -O gives the file, and -S the prefix of its symbols. Either
 * may be NULL. */
struct allocator_choice {
	const char *object; /* a path, or a library's name */
	const char *prefix;
};

/* Fills in PROBES for the ELF file that is open as FD. */
void allocator_probes_find(int fd, const char *path, const struct allocator_choice *choice,
			   struct allocator_probes *probes);

/* Returns what allocator_probes_find() gives for a module. That is worked out on the first call and
 * kept. Any thread may call this. */
const struct allocator_probes *module_allocator(struct module *module);
