/* Running work that must not be left half done in a child process, the supervisor.
 *
 * The supervisor has all signals blocked and a process group of its own, so it goes on if
 * allocbpf is killed or suspended. It works on a copy of allocbpf's memory, so nothing comes
 * back from it but its error. */
#pragma once

#include "user/base/error.h"

typedef struct error *supervisor_work(void *context);

/* Returns when the supervisor has ended, or has been stuck for too long. */
struct error *supervisor_run(supervisor_work *work, void *context);
