/* The BPF programs of the guard, loaded, and the tables that it shares with them.
 *
 * The guard (guard/guard.h) is the process that takes our breakpoints out of copied code and forked
 * children. These programs watch the processes whose code we have changed, which are listed in a
 * table as patched. When one of them forks, changes a mapping of code or hits a copied breakpoint,
 * the programs post a request for the guard. Only the guard's process uses this. */
#pragma once

#include "bpf/abi/guard.h"
#include "user/base/error.h"

#include <stdint.h>
#include <sys/types.h>

struct guard_programs;

/* Loads the programs, which stay loaded until the guard's process ends. */
struct error *guard_programs_load(bool verbose, struct guard_programs **programs);

/* These attach and detach the programs. Each does nothing if the programs are in that state
 * already. */
struct error *guard_programs_attach(struct guard_programs *programs);
void guard_programs_detach(struct guard_programs *programs);

/* One more program holds a thread that has hit a breakpoint, before the kernel looks that
 * breakpoint up. The "watch" function attaches it and the "ignore" function detaches it. Any one
 * thread at a time may attach it, but only on kernels where that costs the machine little, which
 * the "can" function tells. Without it, such a trap is still caught when it raises its signal. */
bool guard_programs_can_watch_lookups(const struct guard_programs *programs);
void guard_programs_watch_lookups(struct guard_programs *programs);
void guard_programs_ignore_lookups(struct guard_programs *programs);

struct guard_state *guard_programs_state(const struct guard_programs *programs);

/* The programs ring a doorbell when they have posted a request. Its descriptor is then readable
 * until it is silenced, which any thread may do. */
struct doorbell {
	int fd;
	_Atomic uint64_t *consumed, *produced;
};

static inline void doorbell_silence(const struct doorbell *doorbell)
{
	*doorbell->consumed = *doorbell->produced;
}

const struct doorbell *guard_programs_call_doorbell(const struct guard_programs *programs);

/* Makes the doorbell for the traps on one CPU. Traps on a CPU that has no doorbell are not
 * posted. */
struct error *guard_programs_add_trap_doorbell(struct guard_programs *programs, int cpu,
					       struct doorbell *doorbell);

/* These read and change the table of patched processes, whose key is the pid. */
bool patched_get(const struct guard_programs *programs, pid_t pid, struct patched_process *patched);
bool patched_put(struct guard_programs *programs, pid_t pid, const struct patched_process *patched);
/* Does nothing if the process is no longer a patched process. */
void patched_replace(struct guard_programs *programs, pid_t pid,
		     const struct patched_process *patched);
void patched_remove(struct guard_programs *programs, pid_t pid);

/* Returns how many patched processes there are. *PIDS gets an array of their pids, which the caller
 * frees. */
size_t patched_list(const struct guard_programs *programs, pid_t **pids);
