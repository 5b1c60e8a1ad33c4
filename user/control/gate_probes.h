/* Tracing a target's allocators through a gate, for --fast.
 *
 * A gate (gate/gates.h) is code that we put into the target. The allocator's entries jump to it,
 * and it passes only the sampled calls through a uprobe. This is the control thread's side: it has
 * the gates installed, puts that one uprobe on each, and restores the target's code afterwards. */
#pragma once

#include "user/control/targets.h"

/* ALLOCATOR is one of the target's mapped modules. The target's anchor has been chosen. */
struct error *gate_probes_place(struct target *target, const struct mapped_module *allocator);

/* Restores the target's code, if it still runs that image, and moves the gate's links to LINKS. */
void gate_probes_remove(struct target *target, struct links *links);

/* For a target that is to have plain uprobes: a warning if another run has left a gate in it, which
 * would make them miscount; or NULL. */
struct error *gate_probes_conflict(const struct target *target);

/* Warns and returns true, the first time that another tool is found to have changed the gate. */
bool gate_probes_notice_tampering(struct target *target);
