/* Undoing our breakpoints and jumps where they were made: in a process's mappings of the changed
 * files themselves.
 *
 * A byte is put back only if our change is still there, and does not seem to be a part of
 * another tool's hook. */
#pragma once

#include "user/guard/repair.h"

/* Which changes to undo, as a set of bits. */
enum changes {
	BREAKPOINTS = 1 << 0,
	JUMPS = 1 << 1,
	/* A thread has just run into the breakpoint, so it is an instruction, whatever is around
	   it. */
	KNOWN_TO_TRAP = 1 << 2,
	/* A breakpoint stays where some tool has a uprobe for all processes. */
	SPARING_GLOBAL_UPROBES = 1 << 3,
};

/* Undoes the changes in SPAN. Returns a bit for each file of the process tree that has a changed
 * place within SPAN, whether or not the change was still there. */
uint32_t repair_in_place(struct repair *repair, struct span span, enum changes changes);
