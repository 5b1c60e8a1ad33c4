/* Whether a process is in a frozen cgroup, of version 1 or 2.
 *
 * No thread of such a process runs, so none would ever reach a ptrace stop or make a system call
 * for us. It is therefore refused before a pause begins. */
#pragma once

#include "user/process/process.h"

/* True too while it is being frozen. False if its cgroup is not mounted where we can see it. */
bool process_is_frozen(const struct process *process);
