/* Keeping track of the processes that have mutable code: executable memory that can be changed
 * at any time, because it is also writable, or is shared with another mapping.
 *
 * A copy of probed code can run there with no system call to warn of it, so the thread has to be
 * held at the breakpoint itself. That takes a tracepoint which the whole machine passes. It is
 * attached only while there is such a process. Any thread of the guard may call these functions. */
#pragma once

#include "user/capture/guard_programs.h"
#include "user/guard/process_trees.h"

struct mutable_code {
	pthread_mutex_t lock;
	struct guard_programs *programs;
	struct code_owner *owners;
	size_t count;
};

/* Turns the hold on, for a member of the process tree that is about to have mutable code. */
void mutable_code_expect(struct mutable_code *code, const struct process_tree *tree, pid_t pid);

/* The same, if the process has some now, or will once BECOMING_CODE is executable. */
void mutable_code_look_for(struct mutable_code *code, const struct process_tree *tree,
			   const struct process *process, struct span becoming_code);

/* Looks at mappings again, and turns the hold off if nobody needs it. For the main thread. */
void mutable_code_review(struct mutable_code *code, const struct process_trees *trees);
