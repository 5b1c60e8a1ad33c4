/* The entries that the allocator of Intel's Threading Building Blocks adds to C's. */
#include "user/allocators/entry.h"

/* clang-format off */
const struct entry tbb_entries[] = {
	{ "aligned_malloc",     ENTRY_ALLOCATE,      .size = 1, .flags = ENTRY_PREFIXED },
	{ "aligned_realloc",    ENTRY_REALLOCATE,    .size = 2, .pointer = 1, .flags = ENTRY_PREFIXED },
	{ "aligned_free",       ENTRY_RELEASE,       .pointer = 1, .flags = ENTRY_PREFIXED },
	{ 0 },
};
/* clang-format on */
