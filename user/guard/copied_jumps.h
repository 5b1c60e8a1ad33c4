/* Rescuing a thread that has run a copy of a gate's jump at another address.
 *
 * The jump is relative, so the copy misses the gate by as much as the code has moved. Gates are
 * placed far from all other code, so the thread faults where it lands, with nothing else
 * changed. From that address the copy can be found. Once the copy is repaired, the thread is set
 * back to it, and never gets the SIGSEGV.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). */
#pragma once

#include "user/guard/signatures.h"
#include "user/remote/memory.h"

#include <sys/types.h>

/* The jumps of one file, whose offset 0 is at ADDRESS in the process. */
struct jumps {
	const struct signature_set *set;
	uint64_t address;
};

/* Returns the address in MEMORY of a copy of one of JUMPS that leads to LANDING, or that did before
 * it was repaired; 0 if there is none. */
uint64_t copied_jump_find(struct jumps jumps, struct memory *memory, uint64_t landing);

/* THREAD is under the caller's ptrace, and is about to get a SIGSEGV. If that came from a copied
 * jump which has been repaired since, this sets the thread back to run the instruction that is
 * there now, and returns true: the signal is then not to be delivered. */
bool copied_jump_retry(struct jumps jumps, pid_t thread);
