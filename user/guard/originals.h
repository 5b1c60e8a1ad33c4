/* Undoing our changes where they were made: in the mappings of the changed files themselves. */
#pragma once

#include "user/guard/mending.h"

enum changes { BREAKPOINTS = 1 << 0, JUMPS = 1 << 1, ALL_CHANGES = BREAKPOINTS | JUMPS };

/* Returns a bit for each of the
 * family's files that has the place of one in SPAN, whether or not it was still there. */
uint32_t mend_originals(struct mending *mending, struct span span, enum changes changes);

/* The same, for a breakpoint that a thread has just run into. */
bool mend_trap_in_original(struct mending *mending, uint64_t address);

/* The same, but leaves a breakpoint alone where some tool has a uprobe for all processes. */
void mend_inherited_breakpoints(struct mending *mending);
