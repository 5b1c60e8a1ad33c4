/* The guard's periodic passes over the processes that have our breakpoints or jumps.
 *
 * A pass takes them out of the untraced children that have lived for a while. Where a target is
 * no longer traced, it also searches it and its descendants for copies one last time. Most
 * children exec or exit at once, and BPF forgets those by itself, so they cost next to nothing.
 * The main thread runs the passes.
 *
 * guard.h says what the guard is for. A process tree is a target together with its untraced
 * descendants. */
#pragma once

#include "user/guard/service.h"

#define PASS_INTERVAL (200 * MILLISECOND)

struct cleanup {
	struct service *service;
	/* those of struct guard_state, as of the last pass */
	uint64_t forks, lost_children;
	uint64_t data_allowance; /* how many more bytes of data this pass may search */
	bool has_work_left;	 /* another pass is needed even if nothing forks */
	bool is_last; /* allocbpf has ended: no child is too young, and failures are final */
	/* Called between two processes, so that allocbpf need not wait for a whole pass. */
	void (*pause)(void *context);
	void *context;
};

void cleanup_run_pass(struct cleanup *cleanup);

/* Says that the tree's probes are all off. It is forgotten once the passes have dealt with all
 * its processes. */
void cleanup_retire(struct cleanup *cleanup, struct process_tree *tree);
