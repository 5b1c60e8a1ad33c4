/* Searching a process for copies of the code that we have changed, and undoing our changes in
 * them.
 *
 * A copy is recognised by its contents: see signatures.h. Only pages that the process has
 * written to are read, so it does not grow. A file is written only if it belongs to the
 * process's user, and is in memory or has no name. */
#pragma once

#include "user/guard/repair.h"

/* How many bytes of data are read at one time in search of copies that are not executable. */
#define DATA_ALLOWANCE (64 * MIB)

enum search { IN_CODE, IN_ANY_MEMORY };

/* Searches the memory in SPAN that the process has written to. */
void repair_copies(struct repair *repair, struct span span, enum search where);

/* Searches the private memory that is not executable, from the smallest mapping up. */
void repair_copies_in_data(struct repair *repair);

/* Searches PART of the file that THREAD has open as DESCRIPTOR, if the file belongs to the
 * process's user and is in memory or has no name. */
void repair_open_file(struct repair *repair, pid_t thread, int descriptor, struct span part);
