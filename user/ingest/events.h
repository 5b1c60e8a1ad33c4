/* Applying the records that BPF sends to the profile: allocations, releases, mappings, execs,
 * exits.
 *
 * This is the event path, which runs on the ingest thread for every call to an allocator. It never
 * logs and never waits for another thread: whatever goes wrong is counted as a loss in the profile.
 */
#pragma once

#include "user/ingest/recorder.h"

/* RECORDS are in the order in which they happened. Those of a slot that is free are ignored. */
void events_apply(struct recorder *recorder, const struct ring_record *records, size_t count);
