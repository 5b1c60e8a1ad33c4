/* The table of language runtimes, as user space has it. */
#pragma once

#include "user/runtimes/runtime.h"

/* Those with a step come first, at their enum runtime_id. The list ends with NULL. */
extern const struct runtime *const runtime_table[];
