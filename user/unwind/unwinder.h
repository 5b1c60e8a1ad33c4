/* From the stack in a record to a trace.
 *
 * Where BPF met an address with no rule, the walk is finished here, on the copy of the stack, and
 * each rule that it takes is left for BPF. So memory follows the call sites seen, and nothing is
 * parsed ahead. */
#pragma once

#include "user/base/budget.h"
#include "user/base/cache.h"
#include "user/hotspot/java.h"
#include "user/profile/trace.h"
#include "user/unwind/attachments.h"

struct unwinder;

struct unwinder *unwinder_create(struct cache rules, struct budget java_budget);
void unwinder_destroy(struct unwinder *unwinder);

/* Before any module is destroyed. */
void unwinder_close_files(struct unwinder *unwinder);

/* JAVA has the image's code map. FRAMES are the record's own, or those from the kernel's
 * stack-trace map. Returns whether the same frames will always give this trace, so that BPF may be
 * given a handle for them. */
bool unwinder_trace(struct unwinder *unwinder, struct java *java,
		    const struct record_with_stack *record, const __u64 *frames, size_t depth,
		    const struct attachments *attachments, struct trace *trace);
