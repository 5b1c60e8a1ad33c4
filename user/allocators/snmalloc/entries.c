/* snmalloc's entries for Rust, which take the alignment before the sizes. It has C's too, under
 * its prefix. */
#include "user/allocators/entry.h"

/* clang-format off */
const struct entry snmalloc_entries[] = {
	{ "sn_rust_alloc",        ENTRY_ALLOCATE,    .size = 2 },
	{ "sn_rust_alloc_zeroed", ENTRY_ALLOCATE,    .size = 2 },
	{ "sn_rust_realloc",      ENTRY_REALLOCATE,  .size = 4, .pointer = 1 },
	{ "sn_rust_dealloc",      ENTRY_RELEASE,     .pointer = 1 },
	{ 0 },
};
/* clang-format on */
