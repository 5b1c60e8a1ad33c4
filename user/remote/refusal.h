/* Saying why a process cannot have a gate, and what else there is. */
#pragma once

#include "user/process/process.h"

#include <errno.h>

#define WITHOUT_FAST "Use --sample or --view pages, which write nothing to it."

#define refusal(...) error_new(WITHOUT_FAST, __VA_ARGS__)

/* For a process that has ended, or is replacing its program. Its number is ESRCH. */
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
