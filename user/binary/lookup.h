/* From ELF addresses to functions, files and lines.
 *
 * These inflate and parse whatever a file holds, so they belong in the symbol helper. Each takes
 * all addresses at once, in ascending order, and makes one pass over the file. */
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
	/* For each address in folded code, the key of the twin that was called; or 0. May be NULL.
	 * An address may come once for each twin. */
	const uint64_t *twins;
};

static inline uint64_t lookup_twin(const struct lookup *lookup, size_t index)
{
	return lookup->twins ? lookup->twins[index] : 0;
}

/* How much of a symbol is left without a version, or the suffix of a clone such as ".cold". */
size_t lookup_stem_length(const char *symbol);

/* A hash of that much, which is never 0. */
uint64_t lookup_key(const char *symbol);

/* From the symbol tables, those of the debug file and of MiniDebugInfo included. An address that
 * no symbol covers gets no answer. One in folded code gets the names of all its twins, unless the
 * lookup says which was called. */
void lookup_functions(const struct lookup *lookup);

/* The same for folded code alone, with the twins that have DWARF but no symbol. Only some modules
 * may have those. */
void lookup_lost_twins(const struct lookup *lookup);
bool may_have_lost_twins(int fd);

/* From DWARF, with inlined calls. False if there is DWARF that could not be read. */
bool lookup_lines(const struct lookup *lookup);

/* From DWARF too: the symbol that the call at each address names. The addresses are the last bytes
 * of the calls. One through a pointer gets no answer, nor does one in folded code. */
bool lookup_callees(const struct lookup *lookup);

/* Into the order that a lookup needs. */
void lookup_sort(uint64_t *addresses, size_t count);

/* The index of the first address that is at least ADDRESS. */
size_t lookup_first_from(const struct lookup *lookup, uint64_t address);

/* The indexes of the addresses from START, and before END. */
#define for_each_address(index, lookup, start, end)            \
	for (size_t(index) = lookup_first_from(lookup, start); \
	     (index) < (lookup)->count && (lookup)->addresses[index] < (end); (index)++)
