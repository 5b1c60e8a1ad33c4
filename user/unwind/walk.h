/* Finishing a stack walk that BPF had to give up because it met an address with no rule.
 *
 * The walk goes on over the copy of the stack that came with the record, by the same steps as in
 * BPF. A runtime's frames are read from the process as it is now, so they are kept only if the
 * record is recent and the runtime's epoch (runtimes/runtimes.h) has not changed since. */
#pragma once

#include "user/unwind/state.h"

/* Appends the frames that it finds to the unwinder's `words`, and returns why the walk ended. */
enum walk_end unwinder_finish_walk(struct unwinder *unwinder, const struct payloads *payloads);
