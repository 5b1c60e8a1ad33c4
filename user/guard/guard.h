/* The guard: a second process that keeps our breakpoints and jumps from doing harm when the code
 * that has them is copied or inherited. docs/guard.md lists the cases.
 *
 * The kernel knows a uprobe by its file and offset. In a copy of the code, its breakpoint just
 * raises SIGTRAP, and a gate's jump misses the gate. A forked child inherits both, and is slowed
 * by them. So the guard puts the file's bytes back: in a copy before it can run, and in an
 * untraced child soon after the fork. As a process of its own, it does this also while allocbpf
 * is busy or stopped, and once more when allocbpf has ended, however that came about.
 *
 * This header is allocbpf's side of the connection to it. One thread uses it.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). A `tree` is the number by which the guard knows a target and its untraced
 * descendants. */
#pragma once

#include "user/guard/protocol.h"

struct guard;

/* Returns the bytes of memory that the guard takes, including its BPF maps. */
static inline uint64_t guard_bytes(unsigned cpu_count)
{
	return 768 * KIB + cpu_count * (32 * KIB);
}

/* Starts the guard. This forks, so it must be called before any other thread is started. */
struct error *guard_start(bool verbose, struct guard **guard);

/* Returns once the guard looks after the process, and after the changes to FILE that SIGNATURES
 * describe. Without signatures, it only learns the file's new address. GUARD is NULL once it
 * has been killed, and then this fails. */
struct error *guard_watch(struct guard *guard, const struct guarded_process *process,
			  const struct guarded_file *file, const struct signature *signatures,
			  size_t count);

/* Returns once the guard has repaired what it has heard of so far. */
void guard_catch_up(struct guard *guard);

/* The answer to NOTICE_UNPROBED, once the uprobes are off. Until then a thread may be held. */
void guard_unprobed(struct guard *guard, uint32_t tree, uint64_t inode);

/* Tells the guard that all of a target's probes are off. */
void guard_retire(struct guard *guard, uint32_t tree);

/* Returns a descriptor that is readable while a notice waits, and stays readable once the guard has
 * ended. */
int guard_fd(const struct guard *guard);

/* Fills in the next NOTICE from the guard. Returns false if none is waiting. */
bool guard_take_notice(struct guard *guard, struct notice *notice);
bool guard_has_ended(const struct guard *guard);

/* Has the guard make its last pass, and frees GUARD. All probes must be off by then. WARN is given
 * each error of that pass, and must free it. The guard's process may live on for as long as a
 * debugger stays attached to a target. */
void guard_finish(struct guard *guard, void (*warn)(struct error *warning));

/* No guard, of this allocbpf or another, takes breakpoints out of a process while it is claimed. */
void guard_claim(const struct process *process);
void guard_release(const struct process *process);
