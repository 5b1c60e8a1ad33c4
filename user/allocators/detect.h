/* Finding the allocators in a file, and where they are to be probed. */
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
