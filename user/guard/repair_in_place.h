/* Undoing our changes where they were made: in the mappings of the changed files themselves. */
#pragma once

#include "user/guard/repair.h"

enum changes { BREAKPOINTS = 1 << 0, JUMPS = 1 << 1, ALL_CHANGES = BREAKPOINTS | JUMPS };

/* Returns a bit for each of the
 * process tree's files that has the place of one in SPAN, whether or not it was still there. */
uint32_t repair_in_place(struct repair *repair, struct span span, enum changes changes);

/* The same, for a breakpoint that a thread has just run into. */
bool repair_trap_in_place(struct repair *repair, uint64_t address);

/* The same, but leaves a breakpoint alone where some tool has a uprobe for all processes. */
void repair_inherited_breakpoints(struct repair *repair);
