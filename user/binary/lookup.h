/* A lookup is a request to name some addresses of one module. functions.h answers it from the
 * symbol tables, and lines.h from DWARF.
 *
 * Answering decompresses and parses whatever the file holds, so it is done in the symbol helper,
 * a process without privileges. A lookup has all of its addresses at once, in ascending order,
 * so that one pass over the file is enough. */
#pragma once

#include "user/binary/elf_file.h"
#include "user/profile/names.h"

#define MAX_INLINE_DEPTH 64
#define MAX_SPLIT_ATTEMPTS 16

struct lookup {
	int module_fd, debug_fd, shared_fd; /* the last two may be -1 */
	const uint64_t *addresses;
	size_t count;
	/* Called at most once for an address. The sources are innermost first. */
	void (*answer)(void *context, size_t index, const struct source *sources, size_t count);
	void *context;
	/* Opens a file that may be the .dwo file at PATH, or without a PATH the module's .dwp file.
	 * Each ATTEMPT, from 0, gives another; -1 when there are no more. May be NULL. */
	int (*open_split)(void *context, const char *path, uint32_t attempt);
	/* Called when no such file has the unit that an address is in. May be NULL. */
	void (*lack_split)(void *context);
	/* For each address in folded code (functions.h), the lookup_key() of the function that was
	 * called; or 0. May be NULL. An address may come once for each of the functions that were
	 * folded there. */
	const uint64_t *callee_keys;
};

static inline uint64_t lookup_callee_key(const struct lookup *lookup, size_t index)
{
	return lookup->callee_keys ? lookup->callee_keys[index] : 0;
}

/* Returns the length of a symbol without its version, and without the suffix of a clone such as
 * ".cold". */
size_t lookup_stem_length(const char *symbol);

/* Returns a hash of the first lookup_stem_length() bytes of SYMBOL. It is never 0. */
uint64_t lookup_key(const char *symbol);

/* Sorts addresses into ascending order, as a lookup needs them. */
void lookup_sort(uint64_t *addresses, size_t count);

/* The index of the first address that is at least ADDRESS. */
size_t lookup_first_from(const struct lookup *lookup, uint64_t address);

/* The indexes of the addresses from START, and before END. */
#define for_each_address(index, lookup, start, end)            \
	for (size_t(index) = lookup_first_from(lookup, start); \
	     (index) < (lookup)->count && (lookup)->addresses[index] < (end); (index)++)
