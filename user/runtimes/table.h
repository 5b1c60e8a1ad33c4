/* The table of language runtimes, as user space has it. */
#pragma once

#include "user/runtimes/runtime.h"

/* The runtimes that have their own step of a stack walk (runtime.h) come first, indexed by enum
 * runtime_id. The list ends with NULL. */
extern const struct runtime *const runtime_table[];
