/* The table of the allocators that we know. A row says how to recognise one in a file, and which
 * entries (functions such as malloc; see entry.h) it adds to the standard ones.
 *
 * What else is known of an allocator, such as its entries or the layout of its heap, is in the
 * folder with its name. To add one, add that folder and a row in table.c. */
#pragma once

#include "user/allocators/entry.h"

#define MAX_PREFIXES 3

struct allocator {
	const char *name;
	const struct entry *entries; /* those that it adds to the standard ones; or NULL */
	const char *markers[5]; /* a file that defines one of these symbols has the allocator */
	const char *prefixes[MAX_PREFIXES]; /* of its symbols, which may also have no prefix */
	const char *fingerprint; /* a string that only a file with its code has; or NULL */
	/* C++ operators in the same file then only call its entries */
	bool is_c_library;
	bool is_glibc;	   /* whose failed assertions look as if they could return */
	bool is_scattered; /* other code may lie between its functions */
	/* These count as markers, unless the file has a strong malloc. */
	const char *weak_markers[3];
	const char *hook_markers[3]; /* if one is defined, its entries may call the program back */
};

/* If a file has several of these allocators, the first is taken to own the names without a
 * prefix. */
extern const struct allocator allocators[];
extern const size_t allocator_count;

/* What follows one of the allocator's prefixes in SYMBOL; or NULL. */
const char *allocator_skip_prefix(const struct allocator *allocator, const char *symbol);

/* Returns the entry whose name follows PREFIX in SYMBOL, or NULL if there is none. */
const struct entry *entry_with_prefix(const char *symbol, const char *prefix);

struct named_entry {
	const struct entry *entry;	   /* NULL if the symbol is no entry's */
	const struct allocator *allocator; /* whose prefix it has; or NULL */
};

struct named_entry entry_named(const char *symbol);

/* Returns one list of entries. INDEX 0 gives C's, then come each allocator's own, and last the C++
 * operators. Some of the lists are NULL. */
const struct entry *entry_list(size_t index);

/* A loop over all known entries. A function with several names goes by the first in this order. */
#define for_each_entry(each)                                                                \
	for (size_t list = 0; list < allocator_count + 2; list++)                           \
		for (const struct entry *(each) = entry_list(list); (each) && (each)->name; \
		     (each)++)
