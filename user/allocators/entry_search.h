/* Going through a file's symbols to find which allocators it has, and which of their entries.
 *
 * A function that merely has an entry's name does not count. The file must also define a symbol
 * that marks a known allocator, or export both malloc and free. */
#pragma once

#include "user/allocators/rust/global_allocator.h"

struct entry_search {
	const char *prefix; /* the only one, if the user gave it */
	struct defined_entries defined;
	uint32_t marked, weakly_marked, hooked; /* a bit for each of the allocators */
	const struct allocator *plain_owner;	/* of the names without a prefix; or NULL */
	bool is_dynamic_linker;
	struct rust_symbols rust;
};

/* Leaves in `defined` the entries that count, with their aliases, in the order of the table. There
 * are none unless the file has an allocator. Free `defined.all` afterwards. */
struct entry_search entry_search_run(Elf *elf, const char *prefix);

bool entry_search_has(const struct entry_search *search, const struct allocator *allocator);
