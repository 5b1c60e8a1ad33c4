/* Tracing a target's allocators through a gate, for --fast.
 *
 * A gate (gate/gates.h) is code that we put into the target. The allocator's entries jump to it,
 * and it passes only the sampled calls through a uprobe. This is the control thread's side: it has
 * the gates installed, puts that one uprobe on each, and restores the target's code afterwards. */
#pragma once

#include "user/control/targets.h"

/* Installs a gate for ALLOCATOR, which is one of the target's mapped modules, and probes the gate.
 * The target's anchor, the thread that its probes are tied to, must have been chosen. */
struct error *gate_probes_place(struct target *target, const struct mapped_module *allocator);

/* Restores the target's code, unless an exec has replaced that code, and moves the gates' BPF links
 * to LINKS. */
void gate_probes_remove(struct target *target, struct links *links);

/* Checks a target that is to have plain uprobes. Returns a warning if another run of allocbpf has
 * left a gate in it, which would make the uprobes miscount, or else NULL. */
struct error *gate_probes_conflict(const struct target *target);

/* Warns and returns true, the first time that another tool is found to have changed the gate. */
bool gate_probes_notice_tampering(struct target *target);
