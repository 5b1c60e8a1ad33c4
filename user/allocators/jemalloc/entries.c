/* jemalloc's own entries, and the forms that Redis adds to its copy. */
#include "user/allocators/entry.h"

/* clang-format off */
const struct entry jemalloc_entries[] = {
	{ "mallocx",            ENTRY_ALLOCATE,      .size = 1 },
	{ "rallocx",            ENTRY_REALLOCATE,    .size = 2, .pointer = 1 },
	{ "xallocx",            ENTRY_RESIZE,        .size = 2, .pointer = 1 },
	{ "dallocx",            ENTRY_RELEASE,       .pointer = 1 },
	{ "sdallocx",           ENTRY_RELEASE,       .pointer = 1 },
	{ "malloc_with_usize",  ENTRY_ALLOCATE,      .size = 1, .flags = ENTRY_PREFIXED },
	{ "calloc_with_usize",  ENTRY_ALLOCATE,      .size = 2, .count = 1, .flags = ENTRY_PREFIXED },
	{ "realloc_with_usize", ENTRY_REALLOCATE,    .size = 2, .pointer = 1, .flags = ENTRY_PREFIXED },
	{ "free_with_usize",    ENTRY_RELEASE,       .pointer = 1, .flags = ENTRY_PREFIXED },
	{ 0 },
};
/* clang-format on */
