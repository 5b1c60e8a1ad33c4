/* Finding hooks: places where another tool has rewritten an allocator's code in a process's memory.
 *
 * A uprobe must not go on such a place. The kernel takes the probed instruction from the file, so
 * most kernels would bypass the hook, and break it when the probe comes off. Linux 7.3 reports
 * success, and places no probe. */
#pragma once

#include "user/binary/module.h"
#include "user/probes/sites.h"
#include "user/process/maps.h"

/* Returns an error that says why SITES, the instructions to be probed in the module MAPPED, cannot
 * be probed in this process. Returns NULL if they can, or if the process's memory cannot be
 * read. */
struct error *hooks_obstacle(const struct process *process, const struct mapped_module *mapped,
			     const struct sites *sites);

/* Returns the pid of some process on the machine that has rewritten the code at one of the SITES of
 * MODULE, or has that code writable. Returns 0 if there is none. */
pid_t hooks_find_rewriter(const struct module *module, const struct sites *sites);
