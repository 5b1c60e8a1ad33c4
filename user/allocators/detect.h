/* Finding the allocator in a file, and choosing its probe sites. This is the way into
 * allocators/ for the rest of the program.
 *
 * entry_search.h finds the entries by their symbols, unknown_entries.h and rust/ find those that
 * the table does not list, and probe_plan.h places the probes. Only the file is read, so the
 * result holds for every process that maps it. */
#pragma once

#include "user/allocators/allocator_probes.h"
#include "user/binary/module.h"

/* -O and -S. Either may be NULL. */
struct allocator_choice {
	const char *object; /* a path, or a library's name */
	const char *prefix;
};

void allocator_probes_find(int fd, const char *path, const struct allocator_choice *choice,
			   struct allocator_probes *probes);

/* The same for a module, worked out on the first call and kept. Any thread may ask. */
const struct allocator_probes *module_allocator(struct module *module);
