/* Making a gate known to the unwinders in its process, so that exceptions, cancellation and
 * backtraces get through it.
 *
 * Whichever unwinder it is, and whenever it is loaded, it asks the C library where the call
 * frame information for an address is, in one of two ways. With dl_iterate_phdr, it reads the
 * program headers of each file as they are in memory. With _dl_find_object, glibc looks in
 * records of its own. Both are led to the gate's table by changing a few words of data, and no
 * code. Each change is logged, so that it can be undone: see persistent.h.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). */
#pragma once

#include "user/gate/gate_list.h"

/* Makes GATE, which must be of our own version, known to the unwinders. MODULES are all the files
 * of code that the process has. Makes only the changes that are still missing. Returns false, and
 * does nothing, if the dynamic linker has not started yet. Call it again as the process loads
 * libraries. */
bool unwinders_announce(const struct process *process, struct memory *memory,
			const struct mapped_module *modules, size_t count, const struct gate *gate);
