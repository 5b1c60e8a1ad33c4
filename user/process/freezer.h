/* Whether a process is in a frozen cgroup, where none of its threads can be made to run. */
#pragma once

#include "user/process/process.h"

/* True too while it is being frozen. False if its cgroup is not mounted where we can see it. */
bool process_is_frozen(const struct process *process);
