/* An entry is a function through which a program calls an allocator, such as malloc, operator
 * new or mi_zalloc.
 *
 *     All that tracing needs to know of one is its role and which of its arguments are the size and
 * the block. Each allocator's folder lists the entries that it adds to the standard ones. A name
 * means the same in whichever allocator defines it. */
#pragma once

#include "bpf/abi/sites.h"

#include <stdbool.h>
#include <stddef.h>

enum entry_flags {
	ENTRY_THROWS = 1 << 0,
	ENTRY_EXTRA =
		1 << 1, /* it is not probed beside a C library's malloc, as it only calls that */
	ENTRY_OUTLYING = 1 << 2,    /* its code may lie far from the allocator's */
	ENTRY_UNTRACEABLE = 1 << 3, /* it releases blocks without naming them */
	ENTRY_PREFIXED = 1 << 4,    /* without a prefix, the name is the program's to use */
	ENTRY_OF_RUST = 1 << 5,	    /* it is a Rust program's own, and has no row in the table */
	ENTRY_LIKE_OPERATOR = ENTRY_EXTRA | ENTRY_OUTLYING,
};

/* `size`, `count` and `pointer` are the positions of the arguments that hold the size, the number
 * of elements and the block. They count from 1, and 0 means that there is no such argument. */
struct entry {
	const char *name; /* without the allocator's prefix */
	enum entry_role role;
	unsigned char size, count, pointer;
	unsigned char flags;
};

static inline bool have_same_arguments(const struct entry *left, const struct entry *right)
{
	return left->role == right->role && left->size == right->size &&
	       left->count == right->count && left->pointer == right->pointer;
}

/* Each list ends with an entry that has no name. */
extern const struct entry c_entries[], operator_entries[], jemalloc_entries[], tcmalloc_entries[],
	google_tcmalloc_entries[], rpmalloc_entries[], snmalloc_entries[], mimalloc_entries[],
	tbb_entries[];
