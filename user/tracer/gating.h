/* Routing a target's allocators through its gate, for --fast. The controlling thread's. */
#pragma once

#include "user/tracer/internal.h"

/* MODULE is one of the target's mapped ones. Its anchor has been chosen. */
struct error *gating_place(struct tracer *tracer, struct attached *attached, struct module *module);

/* Restores the target's code, if it still runs that image, and moves the gate's links to LINKS. */
void gating_remove(struct attached *attached, struct links *links);

/* How many events the gate has had to drop since this was last asked. */
uint64_t gating_dropped(struct attached *attached);
