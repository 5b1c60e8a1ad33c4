/* Routing a target's allocators through its gate, for --fast. The controlling thread's. */
#pragma once

#include "user/control/internal.h"

/* MODULE is one of the target's mapped ones. Its anchor has been chosen. */
struct error *gating_place(struct tracer *tracer, struct attached *attached,
			   const struct mapped_module *allocator);

/* True, once, if the allocator has been loaded anew since it was placed, and so has no jumps. */
bool gating_notice_reload(struct attached *attached, const struct mapped_module *allocator);

/* After each look at what the target has mapped. */
void gating_update(const struct attached *attached);

/* Restores the target's code, if it still runs that image, and moves the gate's links to LINKS. */
void gating_remove(struct attached *attached, struct links *links);

/* Moves the links alone. The gate goes on, and placing it again only renews them. */
void gating_take_links(struct attached *attached, struct links *links);

/* For a target that is to have plain uprobes: a warning if it has a gate, which they would trip
 * over; or NULL. */
struct error *gating_obstruction(const struct attached *attached);

/* 1, the first time that the gate is found to have been interfered with; else 0. */
uint64_t gating_dropped(struct attached *attached);
