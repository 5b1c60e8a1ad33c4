/* Choosing, for each function of an allocator, the instruction that a jump to the gate replaces.
 *
 * The choice is made from the file alone. An instruction qualifies only if no branch lands between
 * the function's entry and it, and if every step before it can be undone. If any function has no
 * such instruction, the whole allocator is refused. user/arch/detour.h says what a detour is.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). A module is a file that holds a target's code. */
#pragma once

#include "user/allocators/allocator_probes.h"
#include "user/arch/detour.h"
#include "user/base/error.h"
#include "user/binary/module.h"

struct detours {
	struct detour *all;
	size_t count;
};

/* Plans one detour for each function of the module's allocator, or fails. `all` is to be freed
 * either way. */
struct error *detours_plan(struct module *module, struct detours *detours);
