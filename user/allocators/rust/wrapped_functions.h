/* The functions to which an entry leaves all of its work.
 *
 * An entry that takes a lock, calls the allocator proper and returns its result is small, and a
 * compiler may inline it. But every copy still calls that function, with the size or the block as
 * the program gave it. So probes there see all calls. Which argument is which is found by following
 * the entry's own through its code, as a `self` shifts them unless it has been optimised away. */
#pragma once

#include "user/allocators/defined_entry.h"
#include "user/binary/references.h"

#define MAX_DELEGATES 4

struct delegate {
	struct span span;
	struct entry form; /* its role and its arguments */
};

struct delegates {
	struct delegate all[MAX_DELEGATES];
	size_t count;
};

/* False if on some path the entry does the work itself, or if that cannot be told. A path that
 * leaves it to one of KNOWN adds no delegate. */
bool delegates_find(const struct linkage *linkage, const struct defined_entries *known,
		    struct delegate entry, struct delegates *delegates);

/* Whether the function at START, or one that it calls, is seen to use the argument at POSITION. */
bool delegate_reads(const struct linkage *linkage, uint64_t start, unsigned position);
