/* Putting back the code that gates have changed. */
#pragma once

#include "user/gate/gate_list.h"
#include "user/remote/memory.h"

/* Trampolines are left where a thread may yet run one of them. What leads unwinders to the gates is
 * left while a thread may be in one, or under a frame of one. */
struct error *removal_run(const struct process *process, struct memory *memory,
			  const struct gate_list *list);
