/* Making a process a target, choosing how its heap is traced, and detaching from it again.
 *
 * A target's mappings and its end are always followed, as that needs no uprobes. Its heap is traced
 * only if that is chosen, and its heap events are let through only once all of its first probes are
 * in place, so that no release is missed for a block that was seen. */
#pragma once

#include "user/control/options.h"

/* Returns once the process's probes are live. Does nothing if it is a target already. */
struct error *tracer_attach(struct tracer *tracer, const struct process *process,
			    enum arrival arrival);

/* Starts tracing a target's heap afresh, or stops tracing it and keeps its figures, as HEAP says.
 * After an error the heap is not traced. The capture's options must allow for the choice. */
struct error *tracer_choose_heap(struct tracer *tracer, pid_t pid, struct heap_choice heap);

/* Takes the target's probes off, tells the watcher (options.h), and destroys the target. Without a
 * watcher, the target's figures stay in the profile only if it HAS_ENDED. */
void target_detach(struct target *target, bool has_ended);
