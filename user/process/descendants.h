/* The children of some processes, their children and so on, with the name and size of each.
 *
 * A report uses this to point out memory that is in processes which are not traced. The list is
 * read from /proc once and never updated, and it stops at a few thousand processes. */
#pragma once

#include "user/process/process.h"

struct descendant {
	pid_t pid;
	pid_t ancestor; /* its nearest ancestor among the processes that were asked about */
	char name[16];
	bool is_fork; /* it runs its ancestor's program */
	struct process_size size;
};

struct descendants {
	struct descendant *all; /* by pid */
	size_t count;
};

/* Lists the descendants of the ANCESTORS. The list leaves out the ANCESTORS themselves, allocbpf,
 * and anything that allocbpf started. */
struct descendants descendants_read(const pid_t *ancestors, size_t ancestor_count);

/* NULL if PID is not among them. */
const struct descendant *descendants_find(const struct descendants *descendants, pid_t pid);
