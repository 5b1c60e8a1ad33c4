/* Finding the entries of a file's allocator, its functions such as malloc, that the table does not
 * list, such as a later version may add.
 *
 * Their arguments are not known, so they cannot be traced. But a probe on each shows whether it is
 * ever called, and only then is the report marked as lossy. That does not work for one that known
 * entries call too, as malloc might call alloc_with_flags. Such a one counts as called if any other
 * code refers to it. */
#pragma once

#include "user/allocators/defined_entry.h"

struct unknown_entry {
	char *name; /* safe to show */
	struct span span;
	bool is_inner;	  /* known entries call it */
	bool has_callers; /* and so does other code in the same file */
};

struct unknown_entries {
	struct unknown_entry *all;
	size_t count;
	bool has_more; /* there were too many to probe, so some are not listed */
};

/* What kind of file the allocator is in. That decides how much the name of a function says about
 * it. */
enum allocator_host {
	ALLOCATOR_ALONE,
	ALLOCATOR_IN_PROGRAM,
	ALLOCATOR_IN_C_LIBRARY,
};

struct unknown_entries unknown_entries_find(const struct code_reader *code,
					    const struct defined_entries *defined,
					    enum allocator_host host);
void unknown_entries_deinit(struct unknown_entries *unknown);

/* Returns an unknown entry with `is_inner` set that another file, open as FD, links to. Returns
 * NULL if there is none. */
const struct unknown_entry *unknown_entry_imported(const struct unknown_entries *unknown, int fd);
