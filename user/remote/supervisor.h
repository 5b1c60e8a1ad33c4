/* Work that must not be left half done, in a process of its own.
 *
 * The supervisor goes on if allocbpf is killed or suspended. It has a copy of allocbpf's memory, so
 * nothing but its error comes back. */
#pragma once

#include "user/base/error.h"

typedef struct error *supervisor_work(void *context);

/* Returns when the supervisor has ended, or has been stuck for too long. */
struct error *supervisor_run(supervisor_work *work, void *context);
