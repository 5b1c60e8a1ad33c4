#include "user/allocators/table.h"

#include "user/base/memory.h"
#include "user/base/text.h"

#include <string.h>

/* clang-format off */
const struct allocator allocators[] = {
	{ "jemalloc", .markers = { "mallocx", "je_mallocx", "_rjem_mallocx" }, .prefixes = { "je_", "_rjem_" } },
	{ "tcmalloc", .markers = { "tc_malloc" }, .prefixes = { "tc_" } },
	{ "Google TCMalloc", .markers = { "TCMallocInternalMalloc" } },
	{ "rpmalloc", .markers = { "rpmalloc", "rpaligned_alloc", "rpmalloc_heap_acquire" }, .prefixes = { "rp" } },
	{ "snmalloc", .markers = { "__malloc_end_pointer", "sn_malloc", "sn_rust_alloc" }, .prefixes = { "sn_" } },
	{ "mimalloc", .markers = { "mi_malloc", "mi_malloc_aligned" }, .prefixes = { "mi_" } },
	{ "TBB malloc", .markers = { "scalable_malloc", "__TBB_malloc_proxy" }, .prefixes = { "scalable_", "__TBB_malloc_safer_" } },
	{ "glibc malloc", .markers = { "__libc_mallinfo", "_int_malloc" }, .is_c_library = true, .is_glibc = true,
	  /* These went with the hooks in 2.34, whereas __malloc_hook is still there, unused. */
	  .hook_markers = { "malloc_set_state", "malloc_hook_ini" } },
	{ "musl malloc", .markers = { "__dls3" }, .is_c_library = true, .is_scattered = true,
	  /* musl keeps these for its own use in a static program that replaces its malloc. */
	  .weak_markers = { "__libc_malloc_impl", "__malloc_context" } },
};

#define EXTRA (ENTRY_EXTRA | ENTRY_OUTLYING)

#define OPERATOR_NEW(suffix, flags) \
	{ "_Znwm" suffix, ENTRY_ALLOCATE, .size = 1, 0, 0, EXTRA | (flags) }, \
	{ "_Znam" suffix, ENTRY_ALLOCATE, .size = 1, 0, 0, EXTRA | (flags) }

#define OPERATOR_DELETE(suffix) \
	{ "_ZdlPv" suffix, ENTRY_RELEASE, .pointer = 1, EXTRA }, \
	{ "_ZdaPv" suffix, ENTRY_RELEASE, .pointer = 1, EXTRA }

#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"
#define MUTABLE_NOTHROW "RSt9nothrow_t" /* as some versions of snmalloc declare it */

#define EACH_NEW(suffix) \
	OPERATOR_NEW(suffix, ENTRY_THROWS), \
	OPERATOR_NEW(ALIGNED suffix, ENTRY_THROWS), \
	OPERATOR_NEW(NOTHROW suffix, 0), \
	OPERATOR_NEW(ALIGNED NOTHROW suffix, 0)

#define SIZE_RETURNING(name, suffix, flags) \
	{ name suffix,                     ENTRY_ALLOCATE, .size = 1, 0, 0, EXTRA | (flags) }, \
	{ name "_aligned" suffix,          ENTRY_ALLOCATE, .size = 1, 0, 0, EXTRA | (flags) }, \
	{ name "_hot_cold" suffix,         ENTRY_ALLOCATE, .size = 1, 0, 0, EXTRA | (flags) }, \
	{ name "_aligned_hot_cold" suffix, ENTRY_ALLOCATE, .size = 1, 0, 0, EXTRA | (flags) }

/* Of names for the same function, the first is the one that it goes by. */
const struct entry entries[] = {
	/* C and POSIX */
	{ "malloc",             ENTRY_ALLOCATE,      .size = 1 },
	{ "calloc",             ENTRY_ALLOCATE,      .size = 2, .count = 1 },
	{ "realloc",            ENTRY_REALLOCATE,    .size = 2, .pointer = 1 },
	{ "reallocarray",       ENTRY_REALLOCATE,    .size = 3, .count = 2, .pointer = 1, .flags = EXTRA },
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
	{ "__libc_memalign",    ENTRY_ALLOCATE,      .size = 2, .flags = EXTRA },
	{ "__libc_valloc",      ENTRY_ALLOCATE,      .size = 1, .flags = EXTRA },
	{ "__libc_pvalloc",     ENTRY_ALLOCATE,      .size = 1, .flags = EXTRA },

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

	/* Google's TCMalloc. These return the block and its real size, the block in the usual register.
	 * As for any entry, the size that counts is the one that was asked for. */
	SIZE_RETURNING("__size_returning_new", "", ENTRY_THROWS),
	SIZE_RETURNING("tcmalloc_size_returning_operator_new", "", ENTRY_THROWS),
	SIZE_RETURNING("tcmalloc_size_returning_operator_new", "_nothrow", 0),
	{ "alloc_at_least",         ENTRY_ALLOCATE,  .size = 1, .flags = EXTRA },
	{ "aligned_alloc_at_least", ENTRY_ALLOCATE,  .size = 2, .flags = EXTRA },

	/* rpmalloc; it has C's names too, under its prefix */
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

	/* snmalloc's forms for Rust, which take the alignment before the sizes */
	{ "sn_rust_alloc",        ENTRY_ALLOCATE,    .size = 2 },
	{ "sn_rust_alloc_zeroed", ENTRY_ALLOCATE,    .size = 2 },
	{ "sn_rust_realloc",      ENTRY_REALLOCATE,  .size = 4, .pointer = 1 },
	{ "sn_rust_dealloc",      ENTRY_RELEASE,     .pointer = 1 },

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
	{ "mi__expand",                  ENTRY_REALLOCATE, .size = 2, .pointer = 1 },
	{ "mi_reallocf",                 ENTRY_REPLACE,    .size = 2, .pointer = 1 },
	{ "mi_rezalloc",                 ENTRY_REALLOCATE, .size = 2, .pointer = 1 },
	{ "mi_realloc_aligned",          ENTRY_REALLOCATE, .size = 2, .pointer = 1 },
	{ "mi_realloc_aligned_at",       ENTRY_REALLOCATE, .size = 2, .pointer = 1 },
	{ "mi_rezalloc_aligned",         ENTRY_REALLOCATE, .size = 2, .pointer = 1 },
	{ "mi_rezalloc_aligned_at",      ENTRY_REALLOCATE, .size = 2, .pointer = 1 },
	{ "mi_urealloc",                 ENTRY_REALLOCATE, .size = 2, .pointer = 1 },
	{ "mi_reallocn",                 ENTRY_REALLOCATE, .size = 3, .count = 2, .pointer = 1 },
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
	{ "mi_mbsdup",                   ENTRY_DUPLICATE,  .size = 0 },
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
	{ "mi_subproc_destroy",          ENTRY_RELEASE,    .flags = ENTRY_UNTRACEABLE },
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
};
/* clang-format on */

const size_t entry_count = ARRAY_SIZE(entries);
const size_t allocator_count = ARRAY_SIZE(allocators);

const char *allocator_skip_prefix(const struct allocator *allocator, const char *symbol)
{
	for (size_t i = 0; i < MAX_PREFIXES && allocator->prefixes[i]; i++)
		if (starts_with(symbol, allocator->prefixes[i]))
			return symbol + strlen(allocator->prefixes[i]);
	return NULL;
}

static const struct entry *find_entry(const char *name, bool had_prefix)
{
	for (const struct entry *entry = entries; entry < entries + entry_count; entry++)
		if (*name == *entry->name && !strcmp(name, entry->name) &&
		    (had_prefix || !(entry->flags & ENTRY_PREFIXED)))
			return entry;
	return NULL;
}

const struct entry *entry_with_prefix(const char *symbol, const char *prefix)
{
	return starts_with(symbol, prefix) ? find_entry(symbol + strlen(prefix), *prefix) : NULL;
}

/* Under -fsanitize=alloc-token, clang calls __alloc_token_malloc with the token as a last argument,
 * or __alloc_token_7_malloc with none. Either way the others stay where they were. */
static const char *skip_token(const char *symbol)
{
	static const char prefix[] = "__alloc_token_";

	if (!starts_with(symbol, prefix))
		return symbol;
	symbol += strlen(prefix);

	size_t digits = strspn(symbol, "0123456789");

	return digits && symbol[digits] == '_' ? symbol + digits + 1 : symbol;
}

/* A row for the whole name comes first: rpaligned_realloc is not TBB's aligned_realloc. */
struct named_entry entry_named(const char *symbol)
{
	const struct entry *whole = find_entry(skip_token(symbol), false);

	for (const struct allocator *at = allocators; at < allocators + allocator_count; at++) {
		const char *rest = allocator_skip_prefix(at, symbol);

		if (rest)
			return (struct named_entry){ whole ?: find_entry(rest, true), at };
	}
	return (struct named_entry){ whole, NULL };
}
