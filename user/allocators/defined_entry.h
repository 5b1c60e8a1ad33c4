/* An entry of an allocator, such as malloc (entry.h), together with the function that implements it
 * in one file.
 *
 * Several symbols may name the same function, and each of them is listed. */
#pragma once

#include "user/allocators/table.h"
#include "user/binary/code.h"

struct defined_entry {
	const struct entry *entry;
	const struct allocator *allocator; /* the one whose prefix the symbol has; or NULL */
	const char *symbol;
	struct span span;
	unsigned char binding; /* the symbol's ELF binding, such as STB_WEAK */
};

struct defined_entries {
	struct defined_entry *all;
	size_t count;
};

/* The entry that a call leads to: one of DEFINED, or else another file's by its name. NULL if it is
 * none. */
static inline const struct entry *entry_at(const struct defined_entries *defined,
					   struct destination destination)
{
	for (size_t i = 0; i < defined->count; i++)
		if (defined->all[i].span.start == destination.address)
			return defined->all[i].entry;
	return !destination.address && destination.name ? entry_named(destination.name).entry
							: NULL;
}
