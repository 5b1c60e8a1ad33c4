/* Telling the guard what we change in each target's code.
 *
 * The guard (guard/guard.h) is a separate process that takes our breakpoints and jumps out of any
 * copy that a target makes of its code, where they would crash it. It must know of each change
 * before the change is made, so these functions are called around the placing of probes. They also
 * keep the target's list of changed files, which probed_files.h describes. */
#pragma once

#include "user/control/targets.h"

/* Before breakpoints are placed at SITES of a module, for the sake of the allocator in OWNER. */
struct error *guard_client_expect_breakpoints(struct target *target,
					      const struct mapped_module *mapped,
					      const struct sites *sites,
					      const struct module *owner);

/* Before an allocator gets a gate. IS_IN_PLACE becomes false if its code has been moved out of its
 * file, so that it cannot have one. */
struct error *guard_client_expect_gate(struct target *target, const struct mapped_module *allocator,
				       bool *is_in_place);

/* Afterwards, when it is known what jumps were written. */
struct error *guard_client_note_gate(struct target *target, const struct mapped_module *allocator);

/* Once the target's probes are off. */
void guard_client_retire(struct target *target);
