/* Finding hooks: places where another tool has rewritten an allocator's code in a process's memory.
 *
 * A uprobe must not go on such a place. The kernel takes the probed instruction from the file, so
 * most kernels would bypass the hook, and break it when the probe comes off. Linux 7.3 reports
 * success, and places no probe. */
#pragma once

#include "user/binary/module.h"
#include "user/probes/sites.h"
#include "user/process/maps.h"

/* Why the sites cannot be probed; or NULL, also if the process's memory cannot be read. */
struct error *hooks_obstacle(const struct process *process, const struct mapped_module *mapped,
			     const struct sites *sites);

/* Some process on the machine that has rewritten one of the module's sites, or has it writable; or
 * 0. */
pid_t hooks_find_rewriter(const struct module *module, const struct sites *sites);
