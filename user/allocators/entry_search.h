/* Going through a file's symbols to find which allocators it has, and which of their entries, the
 * functions such as malloc (entry.h).
 *
 * A function that merely has an entry's name does not count. The file must also define a symbol
 * that marks a known allocator, or export both malloc and free. */
#pragma once

#include "user/allocators/rust/global_allocator.h"

struct entry_search {
	const char *prefix; /* the only prefix to accept, if the user gave one; or NULL */
	struct defined_entries defined;
	/* Each has a bit for each row of allocators[], set if the file defines one of that row's
	 * markers, weak_markers or hook_markers. */
	uint32_t marked, weakly_marked, hooked;
	const struct allocator *plain_owner; /* owns the names without a prefix; or NULL */
	bool is_dynamic_linker;
	struct rust_symbols rust;
};

/* Leaves in `defined` the entries that count, with their aliases, in the order of the table. There
 * are none unless the file has an allocator. Free `defined.all` afterwards. */
struct entry_search entry_search_run(Elf *elf, const char *prefix);

bool entry_search_has(const struct entry_search *search, const struct allocator *allocator);
