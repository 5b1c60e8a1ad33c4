/* The allocators that we know, and where a file's own are to be probed. */
#pragma once

#include "user/binary/sites.h"

struct allocator_probes {
	const char *name;   /* NULL if the file has no allocator */
	struct sites tuned; /* the fewest traps */
	struct sites plain; /* at entries and returns, wherever that is safe */
	struct span code;   /* from its first entry to its last */
};

void allocator_probes_find(int fd, struct allocator_probes *probes);
void allocator_probes_deinit(struct allocator_probes *probes);
