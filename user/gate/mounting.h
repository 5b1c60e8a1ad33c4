/* Having a process map a new gate, and the state for it if it has none. */
#pragma once

#include "user/gate/file.h"
#include "user/gate/room.h"

struct mounting {
	const struct process *process;
	int memory;
	const struct mapped_module *modules; /* all that it has */
	size_t module_count;
	const struct mapped_module *allocator;
	const struct detours *detours;
	struct placement placement; /* its address is found here, and so is a state of 0 */
};

/* Why it cannot be done; or NULL. Writes nothing, but pauses a thread to read its seccomp filter.
 */
struct error *mounting_obstacle(const struct mounting *mounting);

struct error *mounting_run(struct mounting *mounting);
