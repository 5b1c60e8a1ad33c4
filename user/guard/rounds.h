/* The guard's rounds of the carriers: it cleans the children that have lived for a while, and looks
 * for copies one last time in the families whose target is no longer traced.
 *
 * Most children exec or exit at once. BPF forgets those by itself, so they cost next to nothing. */
#pragma once

#include "user/guard/service.h"

#define ROUND_INTERVAL (200 * MILLISECOND)

struct rounds {
	struct service *service;
	uint64_t forks, lost_children; /* as of the last round */
	bool has_work_left;
	bool is_last; /* allocbpf has ended: no child is too young, and failures are final */
	/* Called between two processes, so that allocbpf need not wait for a whole round. */
	void (*pause)(void *context);
	void *context;
};

void rounds_make_one(struct rounds *rounds);

/* The family's probes are all off. It goes when the rounds have seen to all its members. */
void rounds_retire(struct rounds *rounds, struct family *family);
