/* Finishing a stack walk that BPF had to give up because it met an address with no rule.
 *
 * The walk goes on over the copy of the stack that came with the record, by the same steps as in
 * BPF. A runtime's frames are read from the process as it is now, so they are kept only if the
 * record is recent and the runtime's epoch has not moved since. */
#pragma once

#include "user/unwind/unwinding.h"

#define CACHED_FACTS 1024

/* Adds to the words, and returns why the walk ended. FACTS is kept from one walk to the next. */
enum walk_end unwinding_finish_walk(struct unwinding *unwinding, const struct payloads *payloads,
				    struct cached_facts facts[CACHED_FACTS]);
