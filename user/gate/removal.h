/* Putting back all that gates have changed in a process, during a pause.
 *
 * The jumps in the allocators always go. A trampoline stays if a thread may yet run it. The
 * changes that lead unwinders to a gate stay while a thread may be in one, or under a frame of
 * one. The gates themselves stay mapped.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). A trampoline is a jump to the gate that is written into padding near an
 * allocator's function. A pause stops the target's threads (see user/remote/pause.h). */
#pragma once

#include "user/gate/gate_list.h"
#include "user/remote/memory.h"

struct error *removal_run(const struct process *process, struct memory *memory,
			  const struct gate_list *list);
