/* Working out from a stack's frames who asked for the memory, and who owns the thread.
 *
 * The requester of a block or a mapping is the program, an allocator, the dynamic linker or the
 * thread library. The owner of the thread is the application or a language runtime. */
#pragma once

#include "user/unwind/state.h"

/* Sets the trace's requester and owner. A sample of CPU time also loses the allocator's frames. */
void unwinder_attribute(struct unwinder *unwinder);
