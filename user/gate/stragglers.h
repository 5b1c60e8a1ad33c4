/* Whether a thread may yet run a hop or a gate that nothing leads to any more.
 *
 * It may stand there, or have been there when a signal came: then the address is on its stack. */
#pragma once

#include "user/gate/survey.h"
#include "user/probes/sites.h"
#include "user/remote/memory.h"

struct stragglers {
	struct span *writable; /* the mappings that could be stacks */
	size_t writable_count;
};

/* Does what need not wait for the pause. */
void stragglers_init(struct stragglers *stragglers, const struct process *process);
void stragglers_deinit(struct stragglers *stragglers);

struct still_used {
	bool hops, gates;
};

/* For a process in which no thread runs. Errs towards yes, as when the stacks are large. */
struct still_used stragglers_find(const struct stragglers *stragglers,
				  const struct process *process, struct memory *memory,
				  const struct survey *survey, const uint64_t *hops,
				  size_t hop_count);
