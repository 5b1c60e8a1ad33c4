#include "user/binary/allocator_table.h"

#include "user/base/memory.h"

/* clang-format off */
const struct allocator allocators[] = {
	{ "jemalloc", { "mallocx", "je_mallocx", "_rjem_mallocx" }, { "je_", "_rjem_" }, .self_contained = true },
	{ "tcmalloc", { "tc_malloc" }, { "tc_" }, .self_contained = true },
	{ "mimalloc", { "mi_malloc", "mi_malloc_aligned" }, { "mi_" }, .self_contained = false },
	{ "TBB malloc", { "scalable_malloc", "__TBB_malloc_proxy" }, { "scalable_", "__TBB_malloc_safer_" }, .self_contained = false },
	{ "glibc malloc", { "__libc_mallinfo", "_int_malloc" }, .self_contained = true, .is_c_library = true,
	  /* These went with the hooks in 2.34, whereas __malloc_hook is still there, unused. */
	  .hook_markers = { "malloc_set_state", "malloc_hook_ini" } },
	{ "musl malloc", { "__dls3" }, .is_c_library = true, .is_scattered = true,
	  /* musl keeps these for its own use in a static program that replaces its malloc. */
	  .weak_markers = { "__libc_malloc_impl", "__malloc_context" } },
};

#define NEW_FLAGS (ENTRY_OPERATOR | ENTRY_OUTLYING)

#define OPERATOR_NEW(suffix, flags) \
	{ "_Znwm" suffix, ENTRY_ALLOCATE, .size = 1, 0, 0, NEW_FLAGS | (flags) }, \
	{ "_Znam" suffix, ENTRY_ALLOCATE, .size = 1, 0, 0, NEW_FLAGS | (flags) }

#define OPERATOR_DELETE(suffix) \
	{ "_ZdlPv" suffix, ENTRY_RELEASE, .pointer = 1, NEW_FLAGS }, \
	{ "_ZdaPv" suffix, ENTRY_RELEASE, .pointer = 1, NEW_FLAGS }

#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

/* Of names for the same function, the first is the one that it goes by. */
const struct entry entries[] = {
	/* C and POSIX */
	{ "malloc",             ENTRY_ALLOCATE,      .size = 1, .flags = ENTRY_DIRECT },
	{ "calloc",             ENTRY_ALLOCATE,      .size = 2, .count = 1, .flags = ENTRY_DIRECT },
	{ "realloc",            ENTRY_REALLOCATE,    .size = 2, .pointer = 1 },
	{ "free",               ENTRY_RELEASE,       .pointer = 1 },
	{ "free_sized",         ENTRY_RELEASE,       .pointer = 1 },
	{ "free_aligned_sized", ENTRY_RELEASE,       .pointer = 1 },
	{ "cfree",              ENTRY_RELEASE,       .pointer = 1 },
	{ "memalign",           ENTRY_ALLOCATE,      .size = 2 },
	{ "aligned_alloc",      ENTRY_ALLOCATE,      .size = 2 },
	{ "posix_memalign",     ENTRY_ALLOCATE_INTO, .size = 3, .pointer = 1 },
	{ "valloc",             ENTRY_ALLOCATE,      .size = 1, .flags = ENTRY_OUTLYING },
	{ "pvalloc",            ENTRY_ALLOCATE,      .size = 1, .flags = ENTRY_OUTLYING },

	/* jemalloc, and the forms that Redis adds to its copy */
	{ "mallocx",            ENTRY_ALLOCATE,      .size = 1 },
	{ "rallocx",            ENTRY_REALLOCATE,    .size = 2, .pointer = 1 },
	{ "xallocx",            ENTRY_RESIZE,        .size = 2, .pointer = 1 },
	{ "dallocx",            ENTRY_RELEASE,       .pointer = 1 },
	{ "sdallocx",           ENTRY_RELEASE,       .pointer = 1 },
	{ "malloc_with_usize",  ENTRY_ALLOCATE,      .size = 1, .flags = ENTRY_PREFIXED },
	{ "calloc_with_usize",  ENTRY_ALLOCATE,      .size = 2, .count = 1, .flags = ENTRY_PREFIXED },
	{ "realloc_with_usize", ENTRY_REALLOCATE,    .size = 2, .pointer = 1, .flags = ENTRY_PREFIXED },
	{ "free_with_usize",    ENTRY_RELEASE,       .pointer = 1, .flags = ENTRY_PREFIXED },

	/* tcmalloc; its other names are aliases of the operators */
	{ "malloc_skip_new_handler", ENTRY_ALLOCATE, .size = 1, .flags = ENTRY_PREFIXED },

	/* TBB */
	{ "aligned_malloc",     ENTRY_ALLOCATE,      .size = 1, .flags = ENTRY_PREFIXED },
	{ "aligned_realloc",    ENTRY_REALLOCATE,    .size = 2, .pointer = 1, .flags = ENTRY_PREFIXED },
	{ "aligned_free",       ENTRY_RELEASE,       .pointer = 1, .flags = ENTRY_PREFIXED },

	/* mimalloc */
	{ "mi_zalloc",                   ENTRY_ALLOCATE,   .size = 1 },
	{ "mi_malloc_small",             ENTRY_ALLOCATE,   .size = 1 },
	{ "mi_zalloc_small",             ENTRY_ALLOCATE,   .size = 1 },
	{ "mi_malloc_aligned",           ENTRY_ALLOCATE,   .size = 1 },
	{ "mi_malloc_aligned_at",        ENTRY_ALLOCATE,   .size = 1 },
	{ "mi_zalloc_aligned",           ENTRY_ALLOCATE,   .size = 1 },
	{ "mi_zalloc_aligned_at",        ENTRY_ALLOCATE,   .size = 1 },
	{ "mi_umalloc",                  ENTRY_ALLOCATE,   .size = 1 },
	{ "mi_umalloc_small",            ENTRY_ALLOCATE,   .size = 1 },
	{ "mi_uzalloc_small",            ENTRY_ALLOCATE,   .size = 1 },
	{ "mi_umalloc_aligned",          ENTRY_ALLOCATE,   .size = 1 },
	{ "mi_uzalloc_aligned",          ENTRY_ALLOCATE,   .size = 1 },
	{ "mi_mallocn",                  ENTRY_ALLOCATE,   .size = 2, .count = 1 },
	{ "mi_calloc_aligned",           ENTRY_ALLOCATE,   .size = 2, .count = 1 },
	{ "mi_calloc_aligned_at",        ENTRY_ALLOCATE,   .size = 2, .count = 1 },
	{ "mi_ucalloc",                  ENTRY_ALLOCATE,   .size = 2, .count = 1 },
	{ "mi_expand",                   ENTRY_REALLOCATE, .size = 2, .pointer = 1 },
	{ "mi_reallocf",                 ENTRY_REPLACE,    .size = 2, .pointer = 1 },
	{ "mi_rezalloc",                 ENTRY_REALLOCATE, .size = 2, .pointer = 1 },
	{ "mi_realloc_aligned",          ENTRY_REALLOCATE, .size = 2, .pointer = 1 },
	{ "mi_realloc_aligned_at",       ENTRY_REALLOCATE, .size = 2, .pointer = 1 },
	{ "mi_rezalloc_aligned",         ENTRY_REALLOCATE, .size = 2, .pointer = 1 },
	{ "mi_rezalloc_aligned_at",      ENTRY_REALLOCATE, .size = 2, .pointer = 1 },
	{ "mi_urealloc",                 ENTRY_REALLOCATE, .size = 2, .pointer = 1 },
	{ "mi_reallocn",                 ENTRY_REALLOCATE, .size = 3, .count = 2, .pointer = 1 },
	{ "mi_reallocarray",             ENTRY_REALLOCATE, .size = 3, .count = 2, .pointer = 1 },
	{ "mi_recalloc",                 ENTRY_REALLOCATE, .size = 3, .count = 2, .pointer = 1 },
	{ "mi_recalloc_aligned",         ENTRY_REALLOCATE, .size = 3, .count = 2, .pointer = 1 },
	{ "mi_recalloc_aligned_at",      ENTRY_REALLOCATE, .size = 3, .count = 2, .pointer = 1 },
	{ "mi_free_size",                ENTRY_RELEASE,    .pointer = 1 },
	{ "mi_free_aligned",             ENTRY_RELEASE,    .pointer = 1 },
	{ "mi_free_size_aligned",        ENTRY_RELEASE,    .pointer = 1 },
	{ "mi_free_small",               ENTRY_RELEASE,    .pointer = 1 },
	{ "mi_free_small_nonnull",       ENTRY_RELEASE,    .pointer = 1 },
	{ "mi_free_small_local",         ENTRY_RELEASE,    .pointer = 1 },
	{ "mi_free_small_local_nonnull", ENTRY_RELEASE,    .pointer = 1 },
	{ "mi_ufree",                    ENTRY_RELEASE,    .pointer = 1 },
	{ "mi_new",                      ENTRY_ALLOCATE,   .size = 1, .flags = ENTRY_THROWS },
	{ "mi_new_aligned",              ENTRY_ALLOCATE,   .size = 1, .flags = ENTRY_THROWS },
	{ "mi_new_n",                    ENTRY_ALLOCATE,   .size = 2, .count = 1, .flags = ENTRY_THROWS },
	{ "mi_new_nothrow",              ENTRY_ALLOCATE,   .size = 1 },
	{ "mi_new_aligned_nothrow",      ENTRY_ALLOCATE,   .size = 1 },
	{ "mi_strdup",                   ENTRY_DUPLICATE,  .size = 0 },
	{ "mi_strndup",                  ENTRY_DUPLICATE,  .size = 0 },

	/* mimalloc's forms that take a heap first */
	{ "mi_heap_malloc",              ENTRY_ALLOCATE,   .size = 2 },
	{ "mi_heap_malloc_small",        ENTRY_ALLOCATE,   .size = 2 },
	{ "mi_heap_zalloc",              ENTRY_ALLOCATE,   .size = 2 },
	{ "mi_heap_zalloc_small",        ENTRY_ALLOCATE,   .size = 2 },
	{ "mi_heap_malloc_aligned",      ENTRY_ALLOCATE,   .size = 2 },
	{ "mi_heap_malloc_aligned_at",   ENTRY_ALLOCATE,   .size = 2 },
	{ "mi_heap_zalloc_aligned",      ENTRY_ALLOCATE,   .size = 2 },
	{ "mi_heap_zalloc_aligned_at",   ENTRY_ALLOCATE,   .size = 2 },
	{ "mi_heap_calloc",              ENTRY_ALLOCATE,   .size = 3, .count = 2 },
	{ "mi_heap_mallocn",             ENTRY_ALLOCATE,   .size = 3, .count = 2 },
	{ "mi_heap_calloc_aligned",      ENTRY_ALLOCATE,   .size = 3, .count = 2 },
	{ "mi_heap_calloc_aligned_at",   ENTRY_ALLOCATE,   .size = 3, .count = 2 },
	{ "mi_heap_realloc",             ENTRY_REALLOCATE, .size = 3, .pointer = 2 },
	{ "mi_heap_reallocf",            ENTRY_REPLACE,    .size = 3, .pointer = 2 },
	{ "mi_heap_rezalloc",            ENTRY_REALLOCATE, .size = 3, .pointer = 2 },
	{ "mi_heap_realloc_aligned",     ENTRY_REALLOCATE, .size = 3, .pointer = 2 },
	{ "mi_heap_realloc_aligned_at",  ENTRY_REALLOCATE, .size = 3, .pointer = 2 },
	{ "mi_heap_rezalloc_aligned",    ENTRY_REALLOCATE, .size = 3, .pointer = 2 },
	{ "mi_heap_rezalloc_aligned_at", ENTRY_REALLOCATE, .size = 3, .pointer = 2 },
	{ "mi_heap_reallocn",            ENTRY_REALLOCATE, .size = 4, .count = 3, .pointer = 2 },
	{ "mi_heap_recalloc",            ENTRY_REALLOCATE, .size = 4, .count = 3, .pointer = 2 },
	{ "mi_heap_recalloc_aligned",    ENTRY_REALLOCATE, .size = 4, .count = 3, .pointer = 2 },
	{ "mi_heap_recalloc_aligned_at", ENTRY_REALLOCATE, .size = 4, .count = 3, .pointer = 2 },
	{ "mi_heap_alloc_new",           ENTRY_ALLOCATE,   .size = 2, .flags = ENTRY_THROWS },
	{ "mi_heap_alloc_new_n",         ENTRY_ALLOCATE,   .size = 3, .count = 2, .flags = ENTRY_THROWS },
	{ "mi_heap_strdup",              ENTRY_DUPLICATE,  .size = 0 },
	{ "mi_heap_strndup",             ENTRY_DUPLICATE,  .size = 0 },
	{ "mi_heap_destroy",             ENTRY_RELEASE,    .flags = ENTRY_UNTRACEABLE },
	{ "mi_theap_malloc",             ENTRY_ALLOCATE,   .size = 2 },
	{ "mi_theap_malloc_small",       ENTRY_ALLOCATE,   .size = 2 },
	{ "mi_theap_zalloc",             ENTRY_ALLOCATE,   .size = 2 },
	{ "mi_theap_zalloc_small",       ENTRY_ALLOCATE,   .size = 2 },
	{ "mi_theap_malloc_aligned",     ENTRY_ALLOCATE,   .size = 2 },
	{ "mi_theap_zalloc_aligned",     ENTRY_ALLOCATE,   .size = 2 },
	{ "mi_theap_calloc",             ENTRY_ALLOCATE,   .size = 3, .count = 2 },
	{ "mi_theap_realloc",            ENTRY_REALLOCATE, .size = 3, .pointer = 2 },
	{ "mi_theap_rezalloc",           ENTRY_REALLOCATE, .size = 3, .pointer = 2 },
	{ "mi_theap_alloc_new",          ENTRY_ALLOCATE,   .size = 2, .flags = ENTRY_THROWS },
	{ "mi_theap_alloc_new_nothrow",  ENTRY_ALLOCATE,   .size = 2 },

	/* C++ */
	OPERATOR_NEW("", ENTRY_THROWS),
	OPERATOR_NEW(ALIGNED, ENTRY_THROWS),
	OPERATOR_NEW(NOTHROW, 0),
	OPERATOR_NEW(ALIGNED NOTHROW, 0),
	OPERATOR_DELETE(""),
	OPERATOR_DELETE("m"),
	OPERATOR_DELETE(ALIGNED),
	OPERATOR_DELETE("m" ALIGNED),
	OPERATOR_DELETE(NOTHROW),
	OPERATOR_DELETE(ALIGNED NOTHROW),
};

/* mimalloc may be built as C, and then its nothrow forms let a new_handler's exception out. */
const struct stand_in stand_ins[] = {
	{ "mi_new",              "mi_malloc",             .needs_own_file = false },
	{ "mi_new_aligned",      "mi_malloc_aligned",     .needs_own_file = false },
	{ "mi_new_n",            "mi_mallocn",            .needs_own_file = false },
	{ "mi_heap_alloc_new",   "mi_heap_malloc",        .needs_own_file = false },
	{ "mi_heap_alloc_new_n", "mi_heap_mallocn",       .needs_own_file = false },
	{ "mi_theap_alloc_new",  "mi_theap_malloc",       .needs_own_file = false },
	{ "_Znwm",               "mi_malloc",             .needs_own_file = true },
	{ "_Znam",               "mi_malloc",             .needs_own_file = true },
	{ "_Znwm" ALIGNED,       "mi_malloc_aligned",     .needs_own_file = true },
	{ "_Znam" ALIGNED,       "mi_malloc_aligned",     .needs_own_file = true },
	{ "_Znwm",               "_Znwm" NOTHROW,         .needs_own_file = false },
	{ "_Znam",               "_Znam" NOTHROW,         .needs_own_file = false },
	{ "_Znwm" ALIGNED,       "_Znwm" ALIGNED NOTHROW, .needs_own_file = false },
	{ "_Znam" ALIGNED,       "_Znam" ALIGNED NOTHROW, .needs_own_file = false },
};
/* clang-format on */

const size_t entry_count = ARRAY_SIZE(entries);
const size_t stand_in_count = ARRAY_SIZE(stand_ins);
const size_t allocator_count = ARRAY_SIZE(allocators);
