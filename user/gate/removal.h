/* Putting back all that gates have changed in a process, during a pause.
 *
 * The jumps in the allocators always go. A trampoline stays if a thread may yet run it. The
 * changes that lead unwinders to a gate stay while a thread may be in one, or under a frame of
 * one. The gates themselves stay mapped. */
#pragma once

#include "user/gate/gate_list.h"
#include "user/remote/memory.h"

struct error *removal_run(const struct process *process, struct memory *memory,
			  const struct gate_list *list);
