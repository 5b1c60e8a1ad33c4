/* How much more memory a process can take before it is killed, and whether memory is short.
 *
 * The limit is the nearest of its cgroup's, those of the cgroups above that, and the machine's. The
 * page cache counts as free, since the kernel drops it first, and so does swap that the process may
 * use. Both versions of cgroups are understood. ROOT is a prefix for every path that is read, and
 * is empty except in tests. */
#pragma once

#include "user/process/process.h"

/* The paths of a process's cgroups, as in /proc/PID/cgroup, except that the root cgroup has an
 * empty path. Starts as zeros. */
struct cgroups {
	char *unified;	 /* the path in cgroup v2 */
	char *memory_v1; /* the path in cgroup v1; NULL unless v1 controls memory */
};

/* Reads the cgroups of PROCESS. If the process has gone, CGROUPS is left as it is. */
void cgroups_read(struct cgroups *cgroups, const struct process *process);
void cgroups_deinit(struct cgroups *cgroups);

struct headroom {
	uint64_t bytes; /* how much more the process can take */
	uint64_t limit; /* the nearest limit in bytes, including the swap that it allows */
};

/* Reads the headroom of a process in CGROUPS, or of the machine if CGROUPS is empty. A cgroup that
 * has been removed is skipped. */
struct headroom headroom_read(const char *root, const struct cgroups *cgroups);

/* Whether memory was short just before a process died and gave back FREED bytes: either almost none
 * was left, or tasks were stalled waiting for memory. Those are the conditions under which
 * earlyoom, systemd-oomd and a kubelet kill. */
bool memory_was_short(const char *root, const struct cgroups *cgroups, uint64_t freed);
