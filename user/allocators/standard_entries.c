/* The entries that any allocator may define: those of C and POSIX, and the operators of C++. */
#include "user/allocators/entry.h"

/* clang-format off */
const struct entry c_entries[] = {
	{ "malloc",             ENTRY_ALLOCATE,      .size = 1 },
	{ "calloc",             ENTRY_ALLOCATE,      .size = 2, .count = 1 },
	{ "realloc",            ENTRY_REALLOCATE,    .size = 2, .pointer = 1 },
	{ "reallocarray",       ENTRY_REALLOCATE,    .size = 3, .count = 2, .pointer = 1, .flags = ENTRY_LIKE_OPERATOR },
	{ "free",               ENTRY_RELEASE,       .pointer = 1 },
	{ "free_sized",         ENTRY_RELEASE,       .pointer = 1 },
	{ "free_aligned_sized", ENTRY_RELEASE,       .pointer = 1 },
	{ "cfree",              ENTRY_RELEASE,       .pointer = 1 },
	{ "memalign",           ENTRY_ALLOCATE,      .size = 2 },
	{ "aligned_alloc",      ENTRY_ALLOCATE,      .size = 2 },
	{ "posix_memalign",     ENTRY_ALLOCATE_INTO, .size = 3, .pointer = 1 },
	{ "valloc",             ENTRY_ALLOCATE,      .size = 1, .flags = ENTRY_OUTLYING },
	{ "pvalloc",            ENTRY_ALLOCATE,      .size = 1, .flags = ENTRY_OUTLYING },

	/* glibc's own names, where an allocator that replaces it has functions apart for them */
	{ "__libc_memalign",    ENTRY_ALLOCATE,      .size = 2, .flags = ENTRY_LIKE_OPERATOR },
	{ "__libc_valloc",      ENTRY_ALLOCATE,      .size = 1, .flags = ENTRY_LIKE_OPERATOR },
	{ "__libc_pvalloc",     ENTRY_ALLOCATE,      .size = 1, .flags = ENTRY_LIKE_OPERATOR },
	{ 0 },
};

#define OPERATOR_NEW(suffix, flags) \
	{ "_Znwm" suffix, ENTRY_ALLOCATE, .size = 1, 0, 0, ENTRY_LIKE_OPERATOR | (flags) }, \
	{ "_Znam" suffix, ENTRY_ALLOCATE, .size = 1, 0, 0, ENTRY_LIKE_OPERATOR | (flags) }

#define OPERATOR_DELETE(suffix) \
	{ "_ZdlPv" suffix, ENTRY_RELEASE, .pointer = 1, ENTRY_LIKE_OPERATOR }, \
	{ "_ZdaPv" suffix, ENTRY_RELEASE, .pointer = 1, ENTRY_LIKE_OPERATOR }

#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"
#define MUTABLE_NOTHROW "RSt9nothrow_t" /* as some versions of snmalloc declare it */

#define EACH_NEW(suffix) \
	OPERATOR_NEW(suffix, ENTRY_THROWS), \
	OPERATOR_NEW(ALIGNED suffix, ENTRY_THROWS), \
	OPERATOR_NEW(NOTHROW suffix, 0), \
	OPERATOR_NEW(ALIGNED NOTHROW suffix, 0)

const struct entry operator_entries[] = {
	EACH_NEW(""),
	OPERATOR_DELETE(""),
	OPERATOR_DELETE("m"),
	OPERATOR_DELETE(ALIGNED),
	OPERATOR_DELETE("m" ALIGNED),
	OPERATOR_DELETE(NOTHROW),
	OPERATOR_DELETE(ALIGNED NOTHROW),

	/* Operators that allocators add: with TCMalloc's hint, under its two names, and with
	 * rpmalloc's alignment as a plain number. */
	EACH_NEW("12__hot_cold_t"),
	EACH_NEW("N8tcmalloc10hot_cold_tE"),
	OPERATOR_NEW("m", 0),
	OPERATOR_NEW(MUTABLE_NOTHROW, 0),
	OPERATOR_NEW(ALIGNED MUTABLE_NOTHROW, 0),
	OPERATOR_DELETE(MUTABLE_NOTHROW),
	{ 0 },
};
/* clang-format on */
