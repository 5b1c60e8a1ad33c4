/* Folding records into the profile. This is the event path: it counts, and never logs. */
#pragma once

#include "user/tracer/targets.h"
#include "user/unwind/unwinder.h"

struct fold {
	struct targets *targets;
	struct unwinder *unwinder;
	struct attachments attachments;
	struct cache stack_traces;
};

void fold_records(struct fold *fold, const struct ring_record *records, size_t count);
