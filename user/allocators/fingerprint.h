/* Recognising an allocator or a language runtime in a file by the strings that the file holds.
 *
 * An allocator whose symbols were stripped, or whose entries were inlined, cannot be probed. But
 * its messages are still in the file, so the report can say why memory went unseen. */
#pragma once

#include "user/profile/pool_kinds.h"

struct fingerprint {
	const char *allocator; /* one that the file has a copy of, such as "jemalloc"; or NULL */
	const struct pool_kind *runtime; /* the kind of heap of its language runtime; or NULL */
	bool is_rust; /* so it may have a global allocator, inlined into its callers */
	bool is_stripped;
};

/* This reads all of the file's constant data, so the result is worth keeping. FD may be -1. */
struct fingerprint fingerprint_read(int fd);
