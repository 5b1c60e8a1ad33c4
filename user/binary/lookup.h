/* From ELF addresses to functions, files and lines.
 *
 * These inflate and parse whatever a file holds, so they belong in the symbol helper. Each takes
 * all addresses at once, in ascending order, and makes one pass over the file. */
#pragma once

#include "user/binary/elf_file.h"
#include "user/profile/names.h"

#define MAX_INLINE_DEPTH 64

struct lookup {
	int module_fd, debug_fd, shared_fd; /* the last two may be -1 */
	const uint64_t *addresses;
	size_t count;
	/* Called at most once for an address. The sources are innermost first. */
	void (*answer)(void *context, size_t index, const struct source *sources, size_t count);
	void *context;
};

/* From the symbol tables, those of the debug file and of MiniDebugInfo included. An address that
 * no symbol covers gets no answer. */
void lookup_functions(const struct lookup *lookup);

/* From DWARF, with inlined calls. False if there is DWARF that could not be read. */
bool lookup_lines(const struct lookup *lookup);

/* From a perf map, the text file in which a runtime names the code that it generates. The module's
 * descriptor is that file. Where lines overlap, the last counts. A name loses the mark of the
 * JIT tier that made the code. */
void lookup_perf_map(const struct lookup *lookup);

/* Into the order that a lookup needs. */
void lookup_sort(uint64_t *addresses, size_t count);

/* The index of the first address that is at least ADDRESS. */
size_t lookup_first_from(const struct lookup *lookup, uint64_t address);
