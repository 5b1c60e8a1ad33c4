/* Having a process map a new gate, and the state for it if it has none. */
#pragma once

#include "user/gate/file.h"
#include "user/gate/free_space.h"
#include "user/remote/memory.h"

struct injection {
	const struct process *process;
	struct memory *memory;
	const struct mapped_module *modules; /* all that it has */
	size_t module_count;
	const struct mapped_module *allocator;
	const struct detours *detours;
	struct placement placement; /* with no address yet, and a state of 0 if there is none */
};

/* Why it cannot be done; or NULL. Does not touch the process. */
struct error *injection_obstacle(const struct injection *injection);

/* A gate list tells where it went. */
struct error *injection_run(const struct injection *injection);
