/* The guard's cleanup passes of the patched processes: it cleans the children that have lived for a
 * while, and looks for copies one last time in the process trees whose target is no longer traced.
 *
 * Most children exec or exit at once. BPF forgets those by itself, so they cost next to nothing. */
#pragma once

#include "user/guard/service.h"

#define PASS_INTERVAL (200 * MILLISECOND)

struct cleanup {
	struct service *service;
	uint64_t forks, lost_children; /* as of the last pass */
	bool has_work_left;
	bool is_last; /* allocbpf has ended: no child is too young, and failures are final */
	/* Called between two processes, so that allocbpf need not wait for a whole pass. */
	void (*pause)(void *context);
	void *context;
};

void cleanup_run_pass(struct cleanup *cleanup);

/* The process tree's probes are all off. It goes when the cleanup passes have seen to all its
 * members. */
void cleanup_retire(struct cleanup *cleanup, struct process_tree *tree);
