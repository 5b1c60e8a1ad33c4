/* Keeping uprobes on the allocators that a target has mapped.
 *
 * An update compares the target's modules with those that have been tried, probes the new ones, and
 * drops the probes of those that have gone. An allocator has all of its probes or none, since with
 * only some the report would show false leaks. Whenever calls may have been missed, the ingest
 * thread is told, and the report says that it is lossy. */
#pragma once

#include "user/control/targets.h"

/* Places the probes that a target lacks, and again those that it has lost. It does nothing for one
 * whose heap is not traced, unless that belongs to our command, whose modules we must know. */
struct error *probes_update(struct target *target);

/* Moves all of the target's links to LINKS, and takes its gate out. */
void probes_take_links(struct target *target, struct links *links);

/* Takes the target's heap probes off, and keeps its heap's figures as they are. */
void probes_give_up(struct target *target);

/* Looks for signs that calls have got past the target's gate or probes, and counts them as losses.
 */
void probes_count_missed(struct target *target);

/* Moves to LINKS the shared probes on the files that no target has any more. */
void probes_take_unused_shared(struct tracer *tracer, struct links *links);

/* The kernel would put the breakpoints of shared probes into the hooks that REWRITER has written
 * over an allocator. This takes those probes off for good. The next updates give each process its
 * own. */
void probes_stop_sharing(struct tracer *tracer, pid_t rewriter);
