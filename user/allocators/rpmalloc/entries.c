/* rpmalloc's own entries. It has C's too, under its prefix. */
#include "user/allocators/entry.h"

/* clang-format off */
const struct entry rpmalloc_entries[] = {
	{ "rpzalloc",                      ENTRY_ALLOCATE,   .size = 1 },
	{ "rpaligned_zalloc",              ENTRY_ALLOCATE,   .size = 2 },
	{ "rpaligned_calloc",              ENTRY_ALLOCATE,   .size = 3, .count = 2 },
	{ "rpaligned_realloc",             ENTRY_REALLOCATE, .size = 3, .pointer = 1 },
	{ "rpmalloc_heap_alloc",           ENTRY_ALLOCATE,   .size = 2 },
	{ "rpmalloc_heap_aligned_alloc",   ENTRY_ALLOCATE,   .size = 3 },
	{ "rpmalloc_heap_aligned_zalloc",  ENTRY_ALLOCATE,   .size = 3 },
	{ "rpmalloc_heap_calloc",          ENTRY_ALLOCATE,   .size = 3, .count = 2 },
	{ "rpmalloc_heap_aligned_calloc",  ENTRY_ALLOCATE,   .size = 4, .count = 3 },
	{ "rpmalloc_heap_realloc",         ENTRY_REALLOCATE, .size = 3, .pointer = 2 },
	{ "rpmalloc_heap_aligned_realloc", ENTRY_REALLOCATE, .size = 4, .pointer = 2 },
	{ "rpmalloc_heap_free",            ENTRY_RELEASE,    .pointer = 2 },
	{ "rpmalloc_heap_free_all",        ENTRY_RELEASE,    .flags = ENTRY_UNTRACEABLE },
	{ 0 },
};
/* clang-format on */
