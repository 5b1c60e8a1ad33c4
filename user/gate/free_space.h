/* Finding unused space in a target: addresses at which to map a gate, and spare bytes of code
 * for the stub of a remote call.
 *
 * Nothing here reserves or writes anything. The process runs on meanwhile, so the caller must
 * cope with an address having been taken.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). A module is a file that holds a target's code. */
#pragma once

#include "user/binary/module.h"
#include "user/process/maps.h"
#include "user/remote/memory.h"

/* Returns the address of SIZE unmapped bytes that a jump from anywhere in the code of NEAR can
 * reach; or 0. Each value of ATTEMPT gives another place, if there is one. */
uint64_t free_space_near(const struct process *process, const struct mapped_module *near,
			 size_t size, unsigned attempt);

/* Returns the address of SIZE unused bytes between the end of a module's code and the end of that
 * page; or 0. */
uint64_t free_space_after_code(struct memory *memory, const struct mapped_module *mapped,
			       size_t size);

/* The same at the end of the vDSO, for a static program whose code fills its last page. */
uint64_t free_space_after_vdso(const struct process *process, struct memory *memory, size_t size);
