/* The errors for a process that cannot be paused, called into or written to.
 *
 * Only --fast needs those things, so the remedy is always a mode that does without them. */
#pragma once

#include "user/process/process.h"

#include <errno.h>

#define WITHOUT_FAST "Use --sample or --view pages, which write nothing to it."

#define refusal(...) error_new(WITHOUT_FAST, __VA_ARGS__)

/* Returns the error for a process that has ended, or is replacing its program. Its errno is
 * ESRCH. */
static inline struct error *error_process_gone(const struct process *process)
{
	errno = ESRCH;
	return error_from_errno("Attach while it runs.", "lost hold of pid %d", process->pid);
}

static inline struct error *cannot_write_code(const struct process *process)
{
	return error_from_errno(
		"The kernel must allow that (proc_mem.force_override=always). " WITHOUT_FAST,
		"cannot write to the code of pid %d", process->pid);
}
