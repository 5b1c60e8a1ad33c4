/* Taking a snapshot of the profile, on the profile's thread. Events wait in the ring meanwhile, so
 * this only copies figures, and leaves all summing and judging to the thread that asked. */
#pragma once

#include "user/profile/profile.h"
#include "user/profile/snapshot.h"

/* Returns a new snapshot with one reference, which is the caller's. The snapshot's memory is
 * charged to the total budget until total_budget_end_snapshot() is called. */
struct snapshot *snapshot_take(struct profile *profile, uint64_t time, struct scope scope);
