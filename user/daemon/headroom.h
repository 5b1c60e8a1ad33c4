/* How much more memory a process can take before it is killed, and whether memory is short.
 *
 * The limit is the nearest of its cgroup's, those of the cgroups above that, and the machine's. The
 * page cache counts as free, since the kernel drops it first, and so does swap that the process may
 * use. Both versions of cgroups are understood. ROOT goes before each path, and is empty but in
 * tests. */
#pragma once

#include "user/process/process.h"

/* A process's places, as /proc/PID/cgroup has them, but empty for the root. Starts as zeros. */
struct cgroups {
	char *unified;
	char *memory_v1; /* NULL unless memory is controlled by the first version */
};

/* Leaves them as they are if the process has gone. */
void cgroups_read(struct cgroups *cgroups, const struct process *process);
void cgroups_deinit(struct cgroups *cgroups);

struct headroom {
	uint64_t bytes;
	uint64_t limit; /* the nearest, with the swap that goes with it */
};

/* With empty CGROUPS it is the machine's. One that has been removed is passed over. */
struct headroom headroom_read(const char *root, const struct cgroups *cgroups);

/* Whether memory was short just before a process died and FREED its own: next to no room was left,
 * or tasks were stalled for it. Those are what earlyoom, systemd-oomd and a kubelet kill for. */
bool memory_was_short(const char *root, const struct cgroups *cgroups, uint64_t freed);
