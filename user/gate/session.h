/* Switching the sampling in a process's gates on and off.
 *
 * A session is one period of sampling, named by a random number in the gates' shared state,
 * which is at the address STATE. While that number is 0, every call passes straight through. The
 * process runs on meanwhile: the gate checks the number, so a call that outlasts its session
 * reports nothing.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). */
#pragma once

#include "user/remote/memory.h"

/* Forgets all earlier samples, and begins to take one for every MEAN bytes on average. Returns the
 * number of the new session; 0 if the state cannot be written. */
uint64_t session_begin(struct memory *memory, uint64_t state, uint64_t mean);
void session_end(struct memory *memory, uint64_t state);

/* Returns the number of the current session, or 0 if there is none. */
uint64_t session_current(struct memory *memory, uint64_t state);
