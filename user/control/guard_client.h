/* Telling the guard what has been changed in each target, and acting on what it finds. A target
 * that moves, copies or rewrites probed code has calls that no probe sees, so its heap becomes
 * lossy. The controlling thread's. */
#pragma once

#include "user/control/internal.h"

/* Forks, so it must come before any other thread. */
struct error *guarding_start(struct tracer *tracer);

/* Once all probes are off. Returns when no copy and no child has any of our changes left. */
void guarding_finish(struct tracer *tracer);

/* Before a module is probed, perhaps at other sites than the last time. */
void guarding_forget_sites(struct attached *attached, const struct module *owner);

/* Before breakpoints are placed at SITES of a module, for the sake of the module OWNER. */
struct error *guarding_expect_breakpoints(struct tracer *tracer, struct attached *attached,
					  const struct mapped_module *mapped,
					  const struct sites *sites, const struct module *owner);

/* After that: whether some of the code is writable or has been moved. Breakpoints must then wait,
 * as the target may be in the middle of writing a hook. */
bool guarding_finds_displaced(const struct attached *attached, const struct module *owner);

/* Before an allocator is gated, and then after. IS_IN_PLACE becomes false if its code has been
 * moved out of its file, so that it cannot be. */
struct error *guarding_expect_gate(struct tracer *tracer, struct attached *attached,
				   const struct mapped_module *allocator, bool *is_in_place);
struct error *guarding_note_gate(struct tracer *tracer, struct attached *attached,
				 const struct mapped_module *allocator);

/* Looks whether the probed code is still where probes can be, if anything suggests that it may not
 * be. MAY_HAVE_CHANGED says so of the target's mappings. */
void guarding_review(struct tracer *tracer, struct attached *attached, bool may_have_changed);

/* Breakpoints are in private pages, which madvise can discard. Where that has happened, this counts
 * a gap, and has the next update place the probes again. */
void guarding_check_probes(struct tracer *tracer, struct attached *attached);

/* Under --all, the kernel would put the breakpoints of the probes for all processes into the hooks
 * of REWRITER. This takes those probes off for good. The next updates give each process its own. */
void guarding_stop_sharing(struct tracer *tracer, pid_t rewriter);

/* Acts on all that the guard has found so far. */
void guarding_listen(struct tracer *tracer);

/* Once the target's probes are off. */
void guarding_retire(struct tracer *tracer, struct attached *attached);
