/* Getting a new gate into a process.
 *
 * One thread of the process is borrowed to create a memfd, which we fill, and to map it near the
 * allocator. It also maps the gates' shared state, if there is none yet. The file is complete
 * before it is mapped, so any gate that is found can be used. Nothing jumps to the gate yet:
 * patches.h does that.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). */
#pragma once

#include "user/gate/file.h"
#include "user/gate/free_space.h"
#include "user/remote/memory.h"

struct injection {
	const struct process *process;
	struct memory *memory;
	const struct mapped_module *modules; /* all that the process has */
	size_t module_count;
	const struct mapped_module *allocator;
	const struct detours *detours;
	/* Its `address` is not set yet. Its `state` is 0 if the process has no shared state so
	 * far. */
	struct placement placement;
};

/* Returns why the gate could not be injected; or NULL. Does not touch the process. */
struct error *injection_obstacle(const struct injection *injection);

/* Maps the gate into the process. To learn its address, read the list of gates afterwards. */
struct error *injection_run(struct injection injection);
