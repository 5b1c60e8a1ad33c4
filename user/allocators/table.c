#include "user/allocators/table.h"

#include "user/base/memory.h"
#include "user/base/text.h"

#include <string.h>

/* clang-format off */
const struct allocator allocators[] = {
	{ "jemalloc", jemalloc_entries, .markers = { "mallocx", "je_mallocx", "_rjem_mallocx" },
	  .prefixes = { "je_", "_rjem_" }, .fingerprint = "<jemalloc>: " },
	{ "tcmalloc", tcmalloc_entries, .markers = { "tc_malloc" },
	  .prefixes = { "tc_" }, .fingerprint = "/tcmalloc.cc" },
	{ "Google TCMalloc", google_tcmalloc_entries, .markers = { "TCMallocInternalMalloc" } },
	{ "rpmalloc", rpmalloc_entries, .markers = { "rpmalloc", "rpaligned_alloc", "rpmalloc_heap_acquire" },
	  .prefixes = { "rp" }, .fingerprint = "_rpmalloc_" },
	{ "snmalloc", snmalloc_entries, .markers = { "__malloc_end_pointer", "sn_malloc", "sn_rust_alloc" },
	  .prefixes = { "sn_" }, .fingerprint = "8snmalloc" },
	{ "mimalloc", mimalloc_entries, .markers = { "mi_malloc", "mi_malloc_aligned" },
	  .prefixes = { "mi_" }, .fingerprint = "mimalloc: " },
	{ "TBB malloc", tbb_entries, .markers = { "scalable_malloc", "__TBB_malloc_proxy" },
	  .prefixes = { "scalable_", "__TBB_malloc_safer_" } },
	{ "glibc malloc", .markers = { "__libc_mallinfo", "_int_malloc" }, .is_c_library = true, .is_glibc = true,
	  /* These went with the hooks in 2.34, whereas __malloc_hook is still there, unused. */
	  .hook_markers = { "malloc_set_state", "malloc_hook_ini" } },
	{ "musl malloc", .markers = { "__dls3" }, .is_c_library = true, .is_scattered = true,
	  /* musl keeps these for its own use in a static program that replaces its malloc. */
	  .weak_markers = { "__libc_malloc_impl", "__malloc_context" } },
};
/* clang-format on */

const size_t allocator_count = ARRAY_SIZE(allocators);

const struct entry *entry_list(size_t index)
{
	return !index			  ? c_entries
	       : index <= allocator_count ? allocators[index - 1].entries
					  : operator_entries;
}

const char *allocator_skip_prefix(const struct allocator *allocator, const char *symbol)
{
	for (size_t i = 0; i < MAX_PREFIXES && allocator->prefixes[i]; i++)
		if (starts_with(symbol, allocator->prefixes[i]))
			return symbol + strlen(allocator->prefixes[i]);
	return NULL;
}

static const struct entry *find_entry(const char *name, bool had_prefix)
{
	for_each_entry(entry)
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
