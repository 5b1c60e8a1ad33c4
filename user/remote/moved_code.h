/* Finding the file that code has come from, when a process no longer runs it from that file.
 *
 * Some programs copy their code into huge pages and put those in its place. Others run a copy at
 * another address. Either way /proc shows memory without a name, and only its contents tell what it
 * is. They may differ from the file's in a few bytes, such as breakpoints. */
#pragma once

#include "user/binary/module.h"
#include "user/process/maps.h"

struct moved_code {
	struct span span;     /* in the process */
	uint64_t file_offset; /* of its start */
};

/* Whether MAPPING has the code of NEIGHBOUR's file, at the place where the rest of that file would
 * have it. */
bool moved_code_find_in_place(const struct process *process, const struct mapping *mapping,
			      const struct mapping *neighbour, struct moved_code *found);

/* Whether the code that ends at ADDRESS is a copy of some of the code in the file MODULE. If so,
 * FOUND gets the part of WITHIN that the copy covers. This takes time in proportion to the size of
 * the file, but never waits for a disk to search it. */
bool moved_code_find_copy(const struct process *process, struct span within, uint64_t address,
			  const struct module *module, struct moved_code *found);
