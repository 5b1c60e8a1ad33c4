/* Turns the stack in a record from BPF into a trace, whose frames stay valid after the process
 * ends.
 *
 * BPF walks a stack by rules, one for each return address, which it finds in a cache. Where it
 * meets an address with no rule, it sends a copy of the rest of the stack. The walk is finished
 * here, and each rule that it takes is left in the cache. So memory follows the call sites that are
 * seen, and nothing is parsed ahead. One thread uses an unwinder, for all processes. */
#pragma once

#include "user/base/budget.h"
#include "user/base/cache.h"
#include "user/profile/trace.h"
#include "user/runtimes/runtimes.h"
#include "user/unwind/payloads.h"

struct unwinder;

/* RULES is the cache that BPF reads. The budget is for the names of runtimes' frames. */
struct unwinder *unwinder_create(struct cache rules, struct budget names_budget);
void unwinder_destroy(struct unwinder *unwinder);

/* Closes the files that the unwinder keeps open. Call this before any module is destroyed. */
void unwinder_close_files(struct unwinder *unwinder);

/* Fills in TRACE for RECORD. RUNTIMES are the language runtimes of the record's process, and have
 * the map of its code. FRAMES are the record's own, or those from the kernel's stack-trace map.
 * Returns whether the same frames will always give this trace, so that BPF may be given a handle
 * for them. */
bool unwinder_trace(struct unwinder *unwinder, struct runtimes *runtimes,
		    const struct record_with_stack *record, const __u64 *frames, size_t depth,
		    const struct payloads *payloads, struct trace *trace);
