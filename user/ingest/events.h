/* Folding records into the profile. This is the event path: it counts, and never logs. */
#pragma once

#include "user/ingest/targets.h"
#include "user/unwind/unwinder.h"

/* For --trace. A release has no size. */
struct heap_event {
	int pid;
	bool is_release;
	uint64_t address, size;
};

/* Runs on the draining thread, so it must not block. */
struct heap_observer {
	void (*see)(void *context, const struct heap_event *event);
	void *context;
};

struct fold {
	struct heap_observer observer; /* may be empty */
	struct targets *targets;
	struct unwinder *unwinder;
	struct attachments attachments;
	struct cache stack_traces;
};

void fold_records(struct fold *fold, const struct ring_record *records, size_t count);
