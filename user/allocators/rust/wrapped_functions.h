/* Finding the functions that an allocator's entry, such as __rust_alloc, merely wraps, and which do
 * all of its work.
 *
 * An entry that takes a lock, calls the allocator proper and returns its result is small, and a
 * compiler may inline it. But every inlined copy still calls the wrapped function, with the size or
 * the block as the program gave it, so probes there see all calls. Which argument is which is found
 * by following the entry's own arguments through its code, as a `self` shifts them unless it has
 * been optimised away. */
#pragma once

#include "user/allocators/defined_entry.h"
#include "user/binary/references.h"

#define MAX_WRAPPED_FUNCTIONS 4

struct wrapped_function {
	struct span span;
	struct entry form; /* its role and its arguments */
};

struct wrapped_functions {
	struct wrapped_function all[MAX_WRAPPED_FUNCTIONS];
	size_t count;
};

/* Fills WRAPPED with the functions that ENTRY leaves its work to. Returns false if on some path the
 * entry does the work itself, or if that cannot be told. A path that leaves the work to one of the
 * KNOWN entries adds nothing. */
bool wrapped_functions_find(const struct linkage *linkage, const struct defined_entries *known,
			    struct wrapped_function entry, struct wrapped_functions *wrapped);

/* Whether the function at START, or one that it calls, is seen to use the argument at POSITION. */
bool function_reads_argument(const struct linkage *linkage, uint64_t start, unsigned position);
