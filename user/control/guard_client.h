/* Telling the guard what we change in each target's code.
 *
 * The guard (guard/guard.h) is a separate process that takes our breakpoints and jumps out of any
 * copy that a target makes of its code, where they would crash it. It must know of each change
 * before the change is made, so these functions are called around the placing of probes. They also
 * keep the target's list of changed files, which probed_files.h describes. The jumps are those that
 * lead to a gate, the code that --fast puts into a target. */
#pragma once

#include "user/control/targets.h"

/* Call this before breakpoints are placed at SITES, the instructions to be probed in the module
 * MAPPED. OWNER is the module of the allocator that those probes trace. */
struct error *guard_client_expect_breakpoints(struct target *target,
					      const struct mapped_module *mapped,
					      const struct sites *sites,
					      const struct module *owner);

/* Call this before an allocator gets a gate. *IS_IN_PLACE becomes false if the allocator's code has
 * been moved out of its file, so that it cannot have a gate. */
struct error *guard_client_expect_gate(struct target *target, const struct mapped_module *allocator,
				       bool *is_in_place);

/* Call this after the gate is installed, when it is known what jumps were written. */
struct error *guard_client_note_gate(struct target *target, const struct mapped_module *allocator);

/* Call this once the target's probes are off. */
void guard_client_retire(struct target *target);
