/* What this kernel can do, and what it cannot do safely. Found by trying or from its BTF, never
 * from its version, so that backports count. */
#pragma once

#include "user/base/error.h"
#include "user/process/process.h"

struct error *kernel_check_privileges(void);
struct error *kernel_check_btf(void);

/* What, in a process, this kernel's return probes would kill it for. */
struct return_probe_hazards {
	bool seccomp, shadow_stack;
};

/* Forks, so it is best called while we are small. */
struct return_probe_hazards kernel_return_probe_hazards(void);

struct error *return_probes_check(struct return_probe_hazards hazards, pid_t pid,
				  const struct process_status *status);

/* The inode of our pid namespace; 0 for the initial one. */
uint32_t kernel_pid_namespace(void);

/* Whether a process could have a shadow stack here. */
bool kernel_has_shadow_stacks(void);
