/* Applying the records that BPF sends to the profile: allocations, releases, mappings, execs,
 * exits.
 *
 * This is the event path, which runs on the ingest thread for every call to an allocator. It never
 * logs and never waits for another thread: whatever goes wrong is counted as a loss in the profile.
 */
#pragma once

#include "user/ingest/recorder.h"

/* RECORDS must be in the order in which they happened. A record is ignored if its slot in BPF's
 * table of processes is free. */
void events_apply(struct recorder *recorder, const struct ring_record *records, size_t count);
