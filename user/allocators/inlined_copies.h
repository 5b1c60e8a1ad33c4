/* Finding the functions that do the work of an allocator's entry, such as malloc, without calling
 * it: other entries that share its code, and callers into which the compiler has inlined it. A
 * probe on the entry would miss their blocks.
 *
 * The bytes of such a copy differ from the original's. But it must change the same static data, and
 * call the same private functions, as some path through the entry does. Those data and functions
 * are the entry's features. A path that touches only the heap and thread-local data has none, and
 * its copies cannot be found. */
#pragma once

#include "user/allocators/defined_entry.h"
#include "user/binary/references.h"

struct copy_finder;

/* DEFINED has all of the file's entries, and copies are sought of those from index FIRST on. It and
 * LINKAGE must outlive the finder. */
struct copy_finder *copy_finder_create(const struct linkage *linkage,
				       const struct defined_entries *defined, size_t first);
void copy_finder_destroy(struct copy_finder *finder);

/* From this call on, the data and functions that FUNCTION refers to do not count as signs of a
 * copy. */
void copy_finder_ignore(struct copy_finder *finder, struct span function);

/* Returns whether the entry with this index has paths that use features, and whether it has paths
 * that use none. Paths that call another entry are left out. */
enum paths copy_finder_paths(struct copy_finder *finder, size_t entry);

enum likeness {
	LIKENESS_NONE,
	LIKENESS_SOME,	   /* it uses some of the same static data */
	LIKENESS_POSSIBLE, /* it has all the features of a path, which may be one that fails */
	/* It also does with one of those features what makes an allocation or a release. */
	LIKENESS_COPY,
};

/* Returns how much FUNCTION looks like a copy of an entry. This is quick for a function that has
 * none of the features, so that all of a file's functions can be compared. */
enum likeness copy_finder_compare(struct copy_finder *finder, struct span function);

/* Whether an entry ends by calling FUNCTION, and that is no function of the C library's. */
bool copy_finder_is_last_call(struct copy_finder *finder, uint64_t function);

/* Whether FUNCTION is an entry, or one that entries call directly or through others. */
bool copy_finder_is_inner(struct copy_finder *finder, uint64_t function);
