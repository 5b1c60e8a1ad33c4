/* Keeping uprobes on the allocators that a target has mapped.
 *
 * An update compares the target's modules with those that have been tried, probes the new ones, and
 * drops the probes of those that have gone. An allocator has all of its probes or none, since with
 * only some the report would show false leaks. Whenever calls may have been missed, the ingest
 * thread is told, and the report says that it is lossy. */
#pragma once

#include "user/control/targets.h"

/* Places the probes that a target lacks, and again those that it has lost. It does nothing for a
 * target whose heap is not traced, except in a command that allocbpf has started, where the list of
 * modules is still kept up to date. */
struct error *probes_update(struct target *target);

/* Moves all of the target's BPF links to LINKS, for the caller to close. Under --fast, it also
 * removes the jumps to the gate, which is the code that we have mapped into the target. */
void probes_take_links(struct target *target, struct links *links);

/* Takes the target's heap probes off, and keeps its heap's figures as they are. */
void probes_give_up(struct target *target);

/* Looks for signs that calls have got past the target's gate or probes, and counts them as losses.
 */
void probes_count_missed(struct target *target);

/* Under --all, probes are shared: one uprobe on a file serves every process. This moves to LINKS
 * the shared probes on files that no target maps any more. */
void probes_take_unused_shared(struct tracer *tracer, struct links *links);

/* REWRITER is a process that patches its own allocator's code. If the shared probes stayed, the
 * kernel would write their breakpoints into its patches. So this removes them for good, and the
 * next updates give each process probes of its own. */
void probes_stop_sharing(struct tracer *tracer, pid_t rewriter);
