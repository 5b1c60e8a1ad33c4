/* Letting a thread that was borrowed out of a timed wait finish that wait on time.
 *
 * To restart the thread's own system call would start its time-out anew. So the thread makes the
 * same call from the gate's code instead, for only the time that is left, and returns from there
 * with the registers that its own call would have left. user/remote/timeouts.h finds out when it is
 * due.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). To borrow a thread is to stop it and have it make system calls for us. */
#pragma once

#include "user/remote/timeouts.h"

/* The thread must be stopped, and about to restart its call. Does nothing if the wait has no
 * time-out, or the process has no gate. */
void wait_resume(const struct wait *wait, const struct process *process);
