/* Whether a thread may yet run a hop that nothing leads to any more.
 *
 * It may stand on it, or have been there when a signal came: then the address is on its stack. */
#pragma once

#include "user/binary/sites.h"
#include "user/process/process.h"

struct stragglers {
	struct span *writable; /* the mappings that could be stacks */
	size_t writable_count;
};

/* Does what need not wait for the pause. */
void stragglers_init(struct stragglers *stragglers, const struct process *process);
void stragglers_deinit(struct stragglers *stragglers);

/* For a process in which no thread runs. Errs towards yes, as when the stacks are large. */
bool stragglers_may_use(const struct stragglers *stragglers, const struct process *process,
			int memory, const uint64_t *hops, size_t hop_count);
