/* Breakpoints of ours that a debugger has taken for the program's own bytes.
 *
 * A debugger saves the byte under its breakpoint, and writes it back whenever the program stops. If
 * that byte was our breakpoint, it so comes back after our probe has gone, as a trap that nobody
 * knows. But the kernel handles it for as long as any uprobe is on that instruction. So the guard
 * keeps an empty uprobe of its own there until the debugger has left. Closing that one restores the
 * file's byte. */
#pragma once

#include "user/guard/repair.h"

/* The probed instructions, or sites, on which the guard keeps a uprobe because of a debugger. */
struct debugged {
	pthread_mutex_t lock;
	struct debugged_site *sites;
	size_t count;
};

/* A debugger has read or written SPAN. This keeps a uprobe on each of our sites in it. */
void debugged_keep(struct debugged *debugged, const struct repair *repair, struct span span);

/* Closes the kept uprobes of the processes that have no debugger any longer. Returns whether any
 * uprobes are left. */
bool debugged_review(struct debugged *debugged);
