/* The entries of gperftools' tcmalloc and of Google's TCMalloc. Their other names are aliases of
 * the standard entries. */
#include "user/allocators/entry.h"

/* clang-format off */
const struct entry tcmalloc_entries[] = {
	{ "malloc_skip_new_handler", ENTRY_ALLOCATE, .size = 1, .flags = ENTRY_PREFIXED },
	{ 0 },
};

#define SIZE_RETURNING(name, suffix, flags) \
	{ name suffix,                     ENTRY_ALLOCATE, .size = 1, 0, 0, ENTRY_LIKE_OPERATOR | (flags) }, \
	{ name "_aligned" suffix,          ENTRY_ALLOCATE, .size = 1, 0, 0, ENTRY_LIKE_OPERATOR | (flags) }, \
	{ name "_hot_cold" suffix,         ENTRY_ALLOCATE, .size = 1, 0, 0, ENTRY_LIKE_OPERATOR | (flags) }, \
	{ name "_aligned_hot_cold" suffix, ENTRY_ALLOCATE, .size = 1, 0, 0, ENTRY_LIKE_OPERATOR | (flags) }

/* These return the block and its real size, the block in the usual register. As for any entry, the
 * size that counts is the one that was asked for. */
const struct entry google_tcmalloc_entries[] = {
	SIZE_RETURNING("__size_returning_new", "", ENTRY_THROWS),
	SIZE_RETURNING("tcmalloc_size_returning_operator_new", "", ENTRY_THROWS),
	SIZE_RETURNING("tcmalloc_size_returning_operator_new", "_nothrow", 0),
	{ "alloc_at_least",         ENTRY_ALLOCATE,  .size = 1, .flags = ENTRY_LIKE_OPERATOR },
	{ "aligned_alloc_at_least", ENTRY_ALLOCATE,  .size = 2, .flags = ENTRY_LIKE_OPERATOR },
	{ 0 },
};
/* clang-format on */
