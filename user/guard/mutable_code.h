/* Keeping track of the processes that have mutable code: executable memory that can be changed
 * at any time, because it is also writable, or is shared with another mapping.
 *
 * A copy of probed code can run there with no system call to warn of it, so the thread has to be
 * held at the breakpoint itself. That takes a tracepoint which the whole machine passes. It is
 * attached only while there is such a process. Any thread of the guard may call these functions.
 *
 * guard.h says what the guard is for. A process tree is a target together with its untraced
 * descendants. */
#pragma once

#include "user/capture/guard_programs.h"
#include "user/guard/process_trees.h"

struct mutable_code {
	pthread_mutex_t lock;
	struct guard_programs *programs;
	struct code_owner *owners;
	size_t count;
};

/* Attaches the tracepoint, because PID, a member of TREE, is about to have mutable code. */
void mutable_code_expect(struct mutable_code *code, const struct process_tree *tree, pid_t pid);

/* Attaches the tracepoint if the process has mutable code now, or will have once BECOMING_CODE is
 * executable. */
void mutable_code_look_for(struct mutable_code *code, const struct process_tree *tree,
			   const struct process *process, struct span becoming_code);

/* Reads the processes' mappings again, and detaches the tracepoint if none needs it. Only the
 * guard's main thread calls this. */
void mutable_code_review(struct mutable_code *code, const struct process_trees *trees);
