/* Putting back the code that gates have changed. */
#pragma once

#include "user/gate/survey.h"
#include "user/remote/memory.h"

/* Hops are left where a thread may yet run one of them. What leads unwinders to the gates is left
 * while a thread may be in one, or under a frame of one. */
struct error *withdrawal_run(const struct process *process, struct memory *memory,
			     const struct survey *survey);
