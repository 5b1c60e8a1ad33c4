/* Having a process map a new gate, and the state for it if it has none. */
#pragma once

#include "user/gate/file.h"
#include "user/gate/room.h"
#include "user/remote/memory.h"

struct mounting {
	const struct process *process;
	struct memory *memory;
	const struct mapped_module *modules; /* all that it has */
	size_t module_count;
	const struct mapped_module *allocator;
	const struct detours *detours;
	struct placement placement; /* with no address yet, and a state of 0 if there is none */
};

/* Why it cannot be done; or NULL. Does not touch the process. */
struct error *mounting_obstacle(const struct mounting *mounting);

/* A survey tells where it went. */
struct error *mounting_run(const struct mounting *mounting);
